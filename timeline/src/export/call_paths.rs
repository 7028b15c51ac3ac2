//! Names the frames of the traced call paths as the profile does, which has read the program's symbols.

use mprof_store::profile::{Location, Profile, Symbol};
use rustc_hash::FxHashMap;

use crate::call_tree::{CallTree, Code};
use crate::interned::Interned;

/// A function, at the line from which it calls. A parent comes before its children.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub location: usize,
    pub parent: Option<usize>,
}

/// The [`CallTree`] with names, and with a frame for each inlined function.
#[derive(Default)]
pub struct CallPaths {
    pub locations: Vec<Location>,
    pub frames: Vec<Frame>,
    /// By node of the call tree.
    pub innermost_frames: Vec<usize>,
}

impl CallPaths {
    pub fn new(tree: &CallTree, profile: &Profile) -> Self {
        let (names, mut locations) = (Names::new(profile), Interned::default());
        let mut locate = |code| names.of(code).into_iter().map(|found| locations.position(found)).collect();
        let of_codes: Vec<Vec<usize>> = tree.codes.values.iter().map(&mut locate).collect();

        let (mut frames, mut innermost_frames) = (Interned::default(), Vec::new());
        for node in &tree.nodes.values {
            let parent = node.parent.map(|parent| innermost_frames[parent]);
            let call = |parent, &location| Some(frames.position(Frame { location, parent }));
            innermost_frames.extend(of_codes[node.code].iter().rfold(parent, call));
        }
        Self { locations: locations.values, frames: frames.values, innermost_frames }
    }

    /// Of a node of the call tree: its file and line, or else its function.
    pub fn place(&self, node: usize) -> String {
        let Location { function, file, line, .. } =
            &self.locations[self.frames[self.innermost_frames[node]].location];
        if file.is_empty() { function.clone() } else { format!("{}:{line}", file_name(file)) }
    }

    /// The locations from this frame outwards.
    pub fn outwards(&self, frame: usize) -> impl Iterator<Item = usize> {
        let frames = std::iter::successors(Some(frame), |&frame| self.frames[frame].parent);
        frames.map(|frame| self.frames[frame].location)
    }
}

struct Names<'a> {
    /// By build and address.
    symbols: FxHashMap<(&'a str, u64), &'a [Symbol]>,
    /// By the object's file name, since ranks may have loaded one library by different paths, and return address.
    sites: FxHashMap<(&'a str, u64), Vec<&'a Location>>,
}

impl<'a> Names<'a> {
    fn new(profile: &'a Profile) -> Self {
        let key = |symbol: &'a Symbol| (symbol.build.as_str(), symbol.address);
        let symbols =
            profile.symbols.chunk_by(|one, next| (&one.build, one.address) == (&next.build, next.address));
        let mut sites = FxHashMap::<_, Vec<_>>::default();
        for caller in profile.sites.iter().map(|site| &site.caller) {
            sites.entry((file_name(&caller.object), caller.offset)).or_default().push(caller);
        }
        Self { symbols: symbols.map(|frames| (key(&frames[0]), frames)).collect(), sites }
    }

    /// Innermost first, and never none. Where the profile has no name, the address stands.
    fn of(&self, code: &Code) -> Vec<Location> {
        let named = |function: &str, file: &str, line| Location {
            function: function.into(),
            file: file.into(),
            line,
            ..Location::default()
        };
        let (object, build, address) = match code {
            Code::Script { function, file, line } => return vec![named(function, file, *line)],
            Code::Native { object, build, return_address } => (object, build.as_str(), *return_address),
        };
        let unnamed = format!("{}+{address:#x}", file_name(object));
        let named = |function: &str, file, line| {
            named(if function.is_empty() { &unnamed } else { function }, file, line)
        };
        // The return address itself may be the next line's.
        if let Some(frames) = self.symbols.get(&(build, address.saturating_sub(1))) {
            return frames.iter().map(|frame| named(&frame.function, &frame.file, frame.line)).collect();
        }
        let namesakes = self.sites.get(&(file_name(object), address)).map_or(&[][..], Vec::as_slice);
        let is_plain = namesakes.iter().all(|caller| *caller == namesakes[0]);
        let found = namesakes.iter().find(|caller| is_plain || caller.object == *object);
        vec![
            found.map_or_else(
                || named("", "", 0),
                |caller| named(&caller.function, &caller.file, caller.line),
            ),
        ]
    }
}

fn file_name(object: &str) -> &str {
    object.rsplit('/').next().unwrap_or_default()
}
