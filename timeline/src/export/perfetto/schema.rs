//! The field numbers and values of Perfetto's `perfetto_trace.proto`, by message.

pub const TRACE_PACKET: u64 = 1;
pub mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK_DESCRIPTOR: u64 = 60;
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}
pub mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PARENT: u64 = 5;
    pub const CHILD_ORDERING: u64 = 11;
    pub const SIBLING_RANK: u64 = 12;
    pub const EXPLICIT: u64 = 3;
}
pub mod event {
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_ID: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const SOURCE_LOCATION_ID: u64 = 34;
    pub const FLOW: u64 = 47;
    pub const TERMINATING_FLOW: u64 = 48;
    pub const CALLSTACK_ID: u64 = 56;
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
}
pub mod annotation {
    pub const NAME_ID: u64 = 1;
    pub const UNSIGNED: u64 = 3;
    pub const TEXT_ID: u64 = 17;
}
pub mod interned {
    pub const EVENT_NAMES: u64 = 2;
    pub const ANNOTATION_NAMES: u64 = 3;
    pub const SOURCE_LOCATIONS: u64 = 4;
    pub const FUNCTION_NAMES: u64 = 5;
    pub const FRAMES: u64 = 6;
    pub const CALLSTACKS: u64 = 7;
    pub const SOURCE_PATHS: u64 = 18;
    pub const ANNOTATION_TEXTS: u64 = 29;
    pub const ID: u64 = 1;
    pub const TEXT: u64 = 2;
    pub const FILE: u64 = 2;
    pub const FUNCTION: u64 = 3;
    pub const LINE: u64 = 4;
}
pub mod frame {
    pub const FUNCTION_NAME_ID: u64 = 2;
    pub const SOURCE_PATH_ID: u64 = 5;
    pub const LINE: u64 = 6;
}
pub mod callstack {
    /// Outermost first.
    pub const FRAME_ID: u64 = 2;
}
