//! The functions of OpenCL that are wrapped, each with its effect and the position of its error.

use std::ffi::CStr;

use mprof_probe::devices::Direction::*;
use mprof_probe::handler;
use mprof_probe::thunks::Handler;
use mprof_record::layers::{Function, Layer};

use super::calls::Command::*;
use super::calls::Effect::{Enqueues, Makes, MakesKernels, MakesQueue, Quick, Releases, Retains, Waits};
use super::calls::Size::*;
use super::calls::{self, Effect, Rule};
use super::objects::Kind;
use super::queues;
use crate::layers::imports::Row;

const fn row(symbol: &'static str, function: Function, handler: Handler) -> Row {
    let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { panic!("a symbol ends with 0") };
    Row::of_any_library(symbol, function, handler)
}

macro_rules! rows {
    ($($name:ident: $effect:expr $(, $error:literal)?;)*) => {
        pub static ROWS: &[Row] = &[
            // These two are not counted, so their functions are never used.
            row("clGetCommandQueueInfo\0", Layer::OpenCl.function(0), handler!(queues::describe)),
            row("clGetEventProfilingInfo\0", Layer::OpenCl.function(0), handler!(queues::tell_times)),
            $({
                const FUNCTION: Function = Layer::OpenCl.function_named(stringify!($name));
                static RULE: Rule = Rule { function: FUNCTION, error: [$(Some($error),)? None][0], effect: $effect };
                // SAFETY: the rule describes the function of this name.
                row(concat!(stringify!($name), "\0"), FUNCTION, handler!(|call| unsafe { calls::handle(call, &RULE) }))
            },)*
        ];
    };
}

rows! {
    clFinish: Waits;
    clFlush: Effect::None;
    clWaitForEvents: Waits;
    clEnqueueNDRangeKernel: Enqueues { event: 8, command: Kernel };
    clEnqueueTask: Enqueues { event: 4, command: Kernel };
    clEnqueueReadBuffer: Enqueues { event: 8, command: Copy(ToHost, Bytes(4)) };
    clEnqueueWriteBuffer: Enqueues { event: 8, command: Copy(ToDevice, Bytes(4)) };
    clEnqueueCopyBuffer: Enqueues { event: 8, command: Copy(OnDevice, Bytes(5)) };
    clEnqueueReadBufferRect: Enqueues { event: 13, command: Copy(ToHost, Region(5)) };
    clEnqueueWriteBufferRect: Enqueues { event: 13, command: Copy(ToDevice, Region(5)) };
    clEnqueueCopyBufferRect: Enqueues { event: 12, command: Copy(OnDevice, Region(5)) };
    clEnqueueReadImage: Enqueues { event: 10, command: Copy(ToHost, Pixels { image: 1, region: 4 }) };
    clEnqueueWriteImage: Enqueues { event: 10, command: Copy(ToDevice, Pixels { image: 1, region: 4 }) };
    clEnqueueCopyImage: Enqueues { event: 8, command: Copy(OnDevice, Pixels { image: 1, region: 5 }) };
    clEnqueueCopyImageToBuffer: Enqueues { event: 8, command: Copy(OnDevice, Pixels { image: 1, region: 4 }) };
    clEnqueueCopyBufferToImage: Enqueues { event: 8, command: Copy(OnDevice, Pixels { image: 2, region: 5 }) };
    clEnqueueNativeKernel: Enqueues { event: 9, command: Other };
    clEnqueueFillBuffer: Enqueues { event: 8, command: Other };
    clEnqueueFillImage: Enqueues { event: 7, command: Other };
    clEnqueueMapBuffer: Enqueues { event: 8, command: Other }, 9;
    clEnqueueMapImage: Enqueues { event: 10, command: Other }, 11;
    clEnqueueUnmapMemObject: Enqueues { event: 5, command: Other };
    clEnqueueMigrateMemObjects: Enqueues { event: 6, command: Other };
    clEnqueueMarker: Enqueues { event: 1, command: Other };
    clEnqueueMarkerWithWaitList: Enqueues { event: 3, command: Other };
    clEnqueueBarrierWithWaitList: Enqueues { event: 3, command: Other };
    clEnqueueSVMMemcpy: Enqueues { event: 7, command: Other };
    clEnqueueSVMMemFill: Enqueues { event: 7, command: Other };
    clEnqueueSVMMap: Enqueues { event: 7, command: Other };
    clEnqueueSVMUnmap: Enqueues { event: 4, command: Other };
    clBuildProgram: Effect::None;
    clCompileProgram: Effect::None;
    clGetPlatformIDs: Effect::None;
    clGetDeviceIDs: Effect::None;
    clSetKernelArg: Quick;
    clSetKernelArgSVMPointer: Quick;
    clCreateCommandQueue: MakesQueue { takes_list: false }, 3;
    clCreateCommandQueueWithProperties: MakesQueue { takes_list: true }, 3;
    clCreateKernelsInProgram: MakesKernels;
    clCreateContext: Makes(Kind::Context), 5;
    clCreateContextFromType: Makes(Kind::Context), 4;
    clCreateBuffer: Makes(Kind::Buffer), 4;
    clCreateBufferWithProperties: Makes(Kind::Buffer), 5;
    clCreateSubBuffer: Makes(Kind::Buffer), 4;
    clCreateImage: Makes(Kind::Buffer), 5;
    clCreateImageWithProperties: Makes(Kind::Buffer), 6;
    clCreateImage2D: Makes(Kind::Buffer), 7;
    clCreateImage3D: Makes(Kind::Buffer), 9;
    clCreatePipe: Makes(Kind::Buffer), 5;
    clCreateSampler: Makes(Kind::Sampler), 4;
    clCreateSamplerWithProperties: Makes(Kind::Sampler), 2;
    clCreateProgramWithSource: Makes(Kind::Program), 4;
    clCreateProgramWithBinary: Makes(Kind::Program), 6;
    clCreateProgramWithIL: Makes(Kind::Program), 3;
    clCreateProgramWithBuiltInKernels: Makes(Kind::Program), 4;
    clLinkProgram: Makes(Kind::Program), 8;
    clCreateKernel: Makes(Kind::Kernel), 2;
    clCloneKernel: Makes(Kind::Kernel), 1;
    clCreateUserEvent: Makes(Kind::Event), 1;
    clRetainContext: Retains(Kind::Context);
    clReleaseContext: Releases(Kind::Context);
    clRetainCommandQueue: Retains(Kind::Queue);
    clReleaseCommandQueue: Releases(Kind::Queue);
    clRetainMemObject: Retains(Kind::Buffer);
    clReleaseMemObject: Releases(Kind::Buffer);
    clRetainSampler: Retains(Kind::Sampler);
    clReleaseSampler: Releases(Kind::Sampler);
    clRetainProgram: Retains(Kind::Program);
    clReleaseProgram: Releases(Kind::Program);
    clRetainKernel: Retains(Kind::Kernel);
    clReleaseKernel: Releases(Kind::Kernel);
    clRetainEvent: Retains(Kind::Event);
    clReleaseEvent: Releases(Kind::Event);
}
