//! Reads what an OpenSHMEM function does from its name, such as `shmem_ctx_long_atomic_fetch_add`.

use mprof_record::layers::Class;

const TYPES: &[(&str, u64)] = &[
    ("char schar uchar int8 uint8", 1),
    ("short ushort int16 uint16", 2),
    ("int uint float int32 uint32", 4),
    ("long ulong longlong ulonglong double int64 uint64 size ptrdiff complexf", 8),
    ("longdouble complexd", 16),
];
const FLOATING: [&str; 3] = ["float", "double", "longdouble"];

/// Positions count only the arguments that travel as integers, and those after the context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// No bytes, or none that we know how to read.
    Plain,
    /// All ranks take part.
    OfAll,
    /// It moves so many elements as the argument at `count` says, or one.
    Remote { count: Option<usize>, peer: usize, sends: bool, receives: bool },
    /// Over the ranks that three arguments from `set` on name: the first, the logarithm of the stride, and how many.
    Collective { count: Option<usize>, set: usize, flow: Flow },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    None,
    /// The root's place in the set comes before the set.
    Broadcast,
    Reduce,
    /// Each rank gives as many elements as it likes.
    Collect,
    EvenCollect,
    AllToAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub class: Class,
    pub shape: Shape,
    pub element_bytes: u64,
    pub has_context: bool,
    /// Otherwise all its arguments and its result are integers or pointers.
    pub may_pass_floats: bool,
}

impl Operation {
    /// `None` for a function that only answers a question.
    pub fn of(name: &str) -> Option<Self> {
        let name = if name == "start_pes" { "init" } else { name.strip_prefix("shmem_")? };
        let (has_context, name) = name.strip_prefix("ctx_").map_or((false, name), |rest| (true, rest));
        let name = name.strip_suffix("_nbi").filter(|name| !name.contains("atomic")).unwrap_or(name);
        let type_named =
            |word: &str| TYPES.iter().find(|(words, _)| words.split(' ').any(|known| known == word));
        let typed = name.split_once('_').and_then(|(word, verb)| Some((word, type_named(word)?.1, verb)));
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let (element_bytes, verb) = match (typed, name[stem.len()..].parse::<u64>(), name.strip_suffix("mem"))
        {
            (Some((_, bytes, verb)), ..) => (bytes, verb),
            (_, Ok(bits), _) => (bits / 8, stem),
            (.., Some(verb)) => (1, verb),
            _ => (size_of::<std::ffi::c_long>() as u64, name),
        };
        let is_floating = typed.is_some_and(|(word, ..)| FLOATING.contains(&word));
        let (class, shape) =
            meaning(verb.strip_prefix("atomic_").unwrap_or(verb), is_floating, stem != name)?;
        let moves_one = matches!(shape, Shape::Remote { count: None, .. } | Shape::Plain);
        Some(Self { class, shape, element_bytes, has_context, may_pass_floats: is_floating && moves_one })
    }
}

/// Whether the test of this name has found nothing.
pub fn has_failed(name: &[u8], result: usize) -> bool {
    match name.strip_suffix(b"_vector").unwrap_or(name) {
        name if name.ends_with(b"_lock") => result as i32 != 0,
        name if name.ends_with(b"_any") => result == usize::MAX,
        name if name.ends_with(b"_some") => result == 0,
        _ => result as i32 == 0,
    }
}

/// Collectives have sets of ranks where their names end in a number of bits, and teams otherwise.
fn meaning(verb: &str, is_floating: bool, has_bits: bool) -> Option<(Class, Shape)> {
    let remote =
        |count, peer, sends, receives| (Class::OneSided, Shape::Remote { count, peer, sends, receives });
    let with_values = |values: usize, sends, receives| {
        remote(None, if is_floating { 1 } else { 1 + values }, sends, receives)
    };
    let collective = |class, count, set, flow| (class, Shape::Collective { count, set, flow });
    Some(match verb {
        "init" | "init_thread" => (Class::Start, Shape::Plain),
        "finalize" => (Class::End, Shape::Plain),
        "put" | "get" => remote(Some(2), 3, verb == "put", verb == "get"),
        "iput" | "iget" => remote(Some(4), 5, verb == "iput", verb == "iget"),
        "g" | "fetch" => with_values(0, false, true),
        "inc" => with_values(0, true, false),
        "finc" | "fetch_inc" => with_values(0, true, true),
        "p" | "set" | "add" | "and" | "or" | "xor" => with_values(1, true, false),
        "swap" | "fadd" | "fetch_add" | "fetch_and" | "fetch_or" | "fetch_xor" => with_values(1, true, true),
        "cswap" | "compare_swap" => with_values(2, true, true),
        "quiet" | "fence" | "clear_lock" => (Class::Synchronise, Shape::Plain),
        _ if verb == "test" || verb.starts_with("test_") => (Class::Poll, Shape::Plain),
        "barrier_all" | "sync_all" => (Class::Barrier, Shape::OfAll),
        "malloc" | "calloc" | "realloc" | "align" | "free" => (Class::Manage, Shape::OfAll),
        "barrier" | "sync" => collective(Class::Barrier, None, 0, Flow::None),
        "broadcast" if has_bits => collective(Class::OneToAll, Some(2), 4, Flow::Broadcast),
        "collect" if has_bits => collective(Class::AllToAll, Some(2), 3, Flow::Collect),
        "fcollect" if has_bits => collective(Class::AllToAll, Some(2), 3, Flow::EvenCollect),
        "alltoall" if has_bits => collective(Class::AllToAll, Some(2), 3, Flow::AllToAll),
        "alltoalls" if has_bits => collective(Class::AllToAll, Some(4), 5, Flow::AllToAll),
        _ if verb.ends_with("_to_all") => collective(Class::AllToAll, Some(2), 3, Flow::Reduce),
        _ if verb == "set_lock" || verb.starts_with("wait") || verb == "signal_wait_until" => {
            (Class::Wait, Shape::Plain)
        }
        "team_sync" => (Class::Barrier, Shape::Plain),
        "broadcast" => (Class::OneToAll, Shape::Plain),
        "collect" | "fcollect" | "alltoall" | "alltoalls" => (Class::AllToAll, Shape::Plain),
        _ if verb.ends_with("_reduce") => (Class::AllToAll, Shape::Plain),
        _ if verb.ends_with("_signal") || verb.ends_with("_nbi") => (Class::OneSided, Shape::Plain),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_is_a_poll_with_its_own_result_for_failure() {
        for (name, failure, success) in [
            ("shmem_int_test", 0, 1),
            ("shmem_test_lock", 1, 0),
            ("shmem_long_test_any_vector", usize::MAX, 0),
            ("shmem_int_test_some", 0, 1 << 32),
        ] {
            assert_eq!(Operation::of(name).unwrap().class, Class::Poll);
            assert!(has_failed(name.as_bytes(), failure) && !has_failed(name.as_bytes(), success), "{name}");
        }
    }

    #[test]
    fn names_give_sizes_and_positions() {
        let remote = |count, peer, sends, receives| Shape::Remote { count, peer, sends, receives };
        for (name, shape, bytes, may_pass_floats) in [
            ("shmem_putmem_nbi", remote(Some(2), 3, true, false), 1, false),
            ("shmem_ctx_iget128", remote(Some(4), 5, false, true), 16, false),
            ("shmem_uint16_p", remote(None, 2, true, false), 2, false),
            ("shmem_longdouble_p", remote(None, 1, true, false), 16, true),
            ("shmem_double_put", remote(Some(2), 3, true, false), 8, false),
            ("shmem_ctx_int_atomic_compare_swap", remote(None, 3, true, true), 4, false),
            (
                "shmem_float_sum_to_all",
                Shape::Collective { count: Some(2), set: 3, flow: Flow::Reduce },
                4,
                false,
            ),
            ("shmem_double_broadcast", Shape::Plain, 8, true),
        ] {
            let found = Operation::of(name).unwrap();
            assert_eq!(
                (found.shape, found.element_bytes, found.may_pass_floats),
                (shape, bytes, may_pass_floats),
                "{name}"
            );
        }
        assert!(
            ["shmem_my_pe", "shmem_ptr", "shmem_ctx_create", "shmem_", "put"]
                .iter()
                .all(|name| Operation::of(name).is_none())
        );
    }
}
