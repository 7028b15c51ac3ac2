//! The names of OpenCL's errors, and the row for each kind of failure.

use mprof_probe::resources;
use mprof_record::layers::{Function, Layer};
use mprof_record::resource_kind;

/// From -1 downwards.
const FAILURES: &str = "DEVICE_NOT_FOUND DEVICE_NOT_AVAILABLE COMPILER_NOT_AVAILABLE MEM_OBJECT_ALLOCATION_FAILURE \
    OUT_OF_RESOURCES OUT_OF_HOST_MEMORY PROFILING_INFO_NOT_AVAILABLE MEM_COPY_OVERLAP IMAGE_FORMAT_MISMATCH \
    IMAGE_FORMAT_NOT_SUPPORTED BUILD_PROGRAM_FAILURE MAP_FAILURE MISALIGNED_SUB_BUFFER_OFFSET \
    EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST COMPILE_PROGRAM_FAILURE LINKER_NOT_AVAILABLE \
    LINK_PROGRAM_FAILURE";
/// From -30 downwards, each after `INVALID_`.
const INVALID: &str = "VALUE DEVICE_TYPE PLATFORM DEVICE CONTEXT QUEUE_PROPERTIES COMMAND_QUEUE HOST_PTR MEM_OBJECT \
    IMAGE_FORMAT_DESCRIPTOR IMAGE_SIZE SAMPLER BINARY BUILD_OPTIONS PROGRAM PROGRAM_EXECUTABLE KERNEL_NAME \
    KERNEL_DEFINITION KERNEL ARG_INDEX ARG_VALUE ARG_SIZE KERNEL_ARGS WORK_DIMENSION WORK_GROUP_SIZE \
    WORK_ITEM_SIZE GLOBAL_OFFSET EVENT_WAIT_LIST EVENT OPERATION GL_OBJECT BUFFER_SIZE MIP_LEVEL \
    GLOBAL_WORK_SIZE PROPERTY";

fn name(error: i32) -> String {
    let among = |names: &'static str, first: i32| {
        names.split(' ').nth(usize::try_from(first.checked_sub(error)?).ok()?)
    };
    match (among(FAILURES, -1), among(INVALID, -30)) {
        (Some(name), _) => format!("CL_{name}"),
        (_, Some(name)) => format!("CL_INVALID_{name}"),
        _ => format!("error {error}"),
    }
}

pub fn resource(function: &Function, error: i32) -> u32 {
    resources::named(
        Layer::OpenCl,
        resource_kind::FAILURE,
        &[function.name.as_bytes(), name(error).as_bytes()],
    )
}
