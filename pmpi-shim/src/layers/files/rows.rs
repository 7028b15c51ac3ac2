//! The symbols of the layer of files. A line has a handler, the function that reports show, the two positions that the
//! handler asks for, and its symbols. A variadic one is followed by its form that takes a list.

use mprof_probe::handler;
use mprof_record::layers::Layer;

use super::streams::{STANDARD_INPUT, STANDARD_OUTPUT};
use super::{descriptors, paths, streams};
use crate::layers::imports::{Extra, Row};

macro_rules! rows {
    ($($handler:path, $shown:literal, $first:expr, $second:tt: $($symbol:literal $(=> $list_form:literal)?)*;)*) => {
        &[$($(
            Row::new($symbol, Layer::Files.function_named($shown), handler!($handler))
                .at($first, $second)
                $(.with(Extra::ListForm($list_form)))?,
        )*)*]
    };
}

pub static ROWS: &[Row] = rows! {
    descriptors::transfer, "read", 0, 0: c"read" c"__read_chk";
    descriptors::transfer, "pread", 0, 0: c"pread" c"pread64" c"__pread_chk" c"__pread64_chk";
    descriptors::transfer, "readv", 0, 0: c"readv";
    descriptors::transfer, "preadv", 0, 0: c"preadv" c"preadv64" c"preadv2" c"preadv64v2";
    descriptors::transfer, "write", 0, 0: c"write";
    descriptors::transfer, "pwrite", 0, 0: c"pwrite" c"pwrite64";
    descriptors::transfer, "writev", 0, 0: c"writev";
    descriptors::transfer, "pwritev", 0, 0: c"pwritev" c"pwritev64" c"pwritev2" c"pwritev64v2";
    descriptors::copy, "sendfile", 0, 1: c"sendfile" c"sendfile64";
    descriptors::copy, "copy_file_range", 2, 0: c"copy_file_range";
    descriptors::plain, "fsync", 0, 0: c"fsync";
    descriptors::plain, "fdatasync", 0, 0: c"fdatasync";
    descriptors::plain, "sync_file_range", 0, 0: c"sync_file_range";
    descriptors::plain, "syncfs", 0, 0: c"syncfs";
    descriptors::unnamed, "msync", 0, 0: c"msync";
    descriptors::plain, "fstat", 0, 0: c"fstat" c"fstat64";
    descriptors::plain, "fstat", 1, 0: c"__fxstat" c"__fxstat64";
    descriptors::plain, "lseek", 0, 0: c"lseek" c"lseek64";
    descriptors::plain, "truncate", 0, 0: c"ftruncate" c"ftruncate64";
    descriptors::plain, "fallocate", 0, 0: c"fallocate" c"fallocate64" c"posix_fallocate" c"posix_fallocate64";
    descriptors::plain, "flock", 0, 0: c"flock" c"lockf" c"lockf64";
    descriptors::control, "flock", 0, 0: c"fcntl" c"fcntl64";
    descriptors::close, "close", 0, 0: c"close";
    descriptors::replace, "close", 1, 1: c"dup2" c"dup3";
    descriptors::replace, "close", 0, 1: c"close_range";
    descriptors::close_from, "close", 0, 0: c"closefrom";
    descriptors::close_directory, "close", 0, 0: c"closedir";
    paths::open, "open", 0, 0: c"open" c"open64" c"__open_2" c"__open64_2" c"creat" c"creat64";
    paths::open, "open", 1, 0: c"openat" c"openat64" c"__openat_2" c"__openat64_2";
    paths::open_stream, "fopen", 0, 0: c"fopen" c"fopen64" c"freopen" c"freopen64";
    paths::open_temporary, "mkstemp", 0, 0: c"mkstemp" c"mkstemp64" c"mkostemp" c"mkostemp64" c"mkstemps" c"mkstemps64";
    paths::open_temporary_stream, "mkstemp", 0, 0: c"tmpfile" c"tmpfile64";
    paths::plain, "opendir", 0, 0: c"opendir";
    paths::plain, "stat", 0, 0: c"stat" c"stat64" c"lstat" c"lstat64";
    paths::plain, "stat", 1, 1: c"__xstat" c"__xstat64" c"__lxstat" c"__lxstat64";
    paths::plain, "stat", 1, 0: c"fstatat" c"fstatat64" c"statx";
    paths::plain, "stat", 2, 1: c"__fxstatat" c"__fxstatat64";
    paths::plain, "access", 0, 0: c"access";
    paths::plain, "access", 1, 0: c"faccessat";
    paths::plain, "truncate", 0, 0: c"truncate" c"truncate64";
    paths::plain, "rename", 0, 0: c"rename";
    paths::plain, "rename", 1, 0: c"renameat";
    paths::plain, "unlink", 0, 0: c"unlink" c"remove";
    paths::plain, "unlink", 1, 0: c"unlinkat";
    paths::plain, "mkdir", 0, 0: c"mkdir";
    paths::plain, "mkdir", 1, 0: c"mkdirat";
    paths::plain, "rmdir", 0, 0: c"rmdir";
    paths::change_directory, "close", 0, 0: c"chdir" c"fchdir";
    streams::write_items, "fwrite", 3, 1: c"fwrite" c"fwrite_unlocked";
    streams::read_items, "fread", 3, 1: c"fread" c"fread_unlocked";
    streams::read_items, "fread", 4, 2: c"__fread_chk" c"__fread_unlocked_chk";
    streams::write_byte, "putc", 1, 0: c"fputc" c"putc" c"_IO_putc" c"fputc_unlocked" c"putc_unlocked";
    streams::write_byte, "putc", STANDARD_OUTPUT, 0: c"putchar";
    streams::read_byte, "getc", 0, 0: c"fgetc" c"getc" c"_IO_getc" c"fgetc_unlocked" c"getc_unlocked";
    streams::read_byte, "getc", STANDARD_INPUT, 0: c"getchar";
    streams::write_text, "fputs", 1, 0: c"fputs" c"fputs_unlocked";
    streams::write_text, "puts", STANDARD_OUTPUT, 1: c"puts";
    streams::read_text, "fgets", 2, 1: c"fgets" c"fgets_unlocked";
    streams::read_text, "fgets", 3, 2: c"__fgets_chk" c"__fgets_unlocked_chk";
    streams::read_line, "getline", 2, 0: c"getline";
    streams::read_line, "getline", 3, 2: c"getdelim" c"__getdelim";
    streams::print, "fprintf", 0, 0: c"vfprintf" c"__vfprintf_chk";
    streams::print, "printf", STANDARD_OUTPUT, 0: c"vprintf" c"__vprintf_chk";
    streams::scan, "fscanf", 0, 0: c"vfscanf" c"__isoc99_vfscanf" c"__isoc23_vfscanf";
    streams::plain, "putc", 0, 0: c"__overflow";
    streams::plain, "getc", 0, 0: c"__uflow";
    streams::plain, "fflush", 0, 0: c"fflush" c"fflush_unlocked";
    streams::plain, "fseek", 0, 0: c"fseek" c"fseeko" c"fseeko64" c"rewind" c"fsetpos" c"fsetpos64";
    streams::close, "fclose", 0, 0: c"fclose";
    streams::print, "fprintf", 0, 2: c"fprintf" => c"vfprintf";
    streams::print, "fprintf", 0, 3: c"__fprintf_chk" => c"__vfprintf_chk";
    streams::print, "printf", STANDARD_OUTPUT, 1: c"printf" => c"vprintf";
    streams::print, "printf", STANDARD_OUTPUT, 2: c"__printf_chk" => c"__vprintf_chk";
    streams::scan, "fscanf", 0, 2: c"fscanf" => c"vfscanf";
    streams::scan, "fscanf", 0, 2: c"__isoc99_fscanf" => c"__isoc99_vfscanf";
    streams::scan, "fscanf", 0, 2: c"__isoc23_fscanf" => c"__isoc23_vfscanf";
    streams::scan, "scanf", STANDARD_INPUT, 1: c"scanf" => c"vscanf";
    streams::scan, "scanf", STANDARD_INPUT, 1: c"__isoc99_scanf" => c"__isoc99_vscanf";
    streams::scan, "scanf", STANDARD_INPUT, 1: c"__isoc23_scanf" => c"__isoc23_vscanf";
};

pub static PIPE_ROWS: &[Row] =
    &[Row::new(c"pclose", Layer::Threads.function_named("pclose"), handler!(streams::close_pipe))];
