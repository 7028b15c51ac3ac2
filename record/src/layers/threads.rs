//! The functions of the layer of threads: all those of the C library in which a thread waits.

use super::Class::{self, *};
use super::files;

const WAITS: &[(&str, Class)] = &[
    ("pthread_mutex_lock", Lock),
    ("pthread_rwlock_rdlock", Lock),
    ("pthread_rwlock_wrlock", Lock),
    ("mtx_lock", Lock),
    ("pthread_cond_wait", Rendezvous),
    ("pthread_cond_timedwait", Rendezvous),
    ("pthread_barrier_wait", Rendezvous),
    ("pthread_join", Rendezvous),
    ("sem_wait", Rendezvous),
    ("cnd_wait", Rendezvous),
    ("thrd_join", Rendezvous),
    ("sleep", Sleep),
    ("usleep", Sleep),
    ("nanosleep", Sleep),
    ("pause", Sleep),
    ("sigwait", Sleep),
    ("poll", Sleep),
    ("select", Sleep),
    ("epoll_wait", Sleep),
    ("recv", Sleep),
    ("accept", Sleep),
    ("connect", Sleep),
    ("wait", Sleep),
    ("waitpid", Sleep),
    ("system", Sleep),
    ("pclose", Sleep),
];

/// The functions for files, as they work on pipes, and then the others.
pub const FUNCTIONS: &[(&str, Class)] = &{
    let mut all = [("", Sleep); files::ON_PIPES + WAITS.len()];
    let mut at = 0;
    while at < all.len() {
        all[at] =
            if at < files::ON_PIPES { (files::FUNCTIONS[at].0, Sleep) } else { WAITS[at - files::ON_PIPES] };
        at += 1;
    }
    all
};
