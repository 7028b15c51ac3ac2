//! A row of the rank file's counters.

use mprof_store::rank::Counter;

pub fn counter(name: &str, value: Result<u64, String>) -> Counter {
    let named = Counter { name: name.into(), ..Counter::default() };
    match value {
        Ok(value) => Counter { value: Some(value), measured_share: 1.0, ..named },
        Err(reason) => Counter { reason, ..named },
    }
}
