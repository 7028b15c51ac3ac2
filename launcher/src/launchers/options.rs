//! Tells a launcher's options from its programs. An option that is not listed here ends the reading, and
//! whoever uses the result must then do without it.

use std::ffi::OsString;

use super::family::Family;

/// Positions in the words of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Options, without their values; the last may be an unknown one.
    pub options: Vec<usize>,
    pub programs: Vec<usize>,
    /// Every word was understood.
    pub complete: bool,
    /// An option sends the launcher to other directories for its programs.
    pub looks_elsewhere: bool,
    /// Putting a command before each of `programs` starts all ranks through it, and changes nothing else.
    pub is_wrappable: bool,
}

/// Names without their dashes, separated by spaces.
struct Syntax {
    flags: &'static str,
    one_value: &'static str,
    two_values: &'static str,
    /// Those among the others that change where programs are found.
    elsewhere: &'static str,
    /// Those with which the launcher needs the program's own file, or finds programs that mprof does not see.
    unwrappable: &'static str,
}

const OPEN_MPI: Syntax = Syntax {
    flags: "oversubscribe nooversubscribe allow-run-as-root report-bindings display-map display-allocation \
        display-devel-map display-topo tag-output timestamp-output merge-stderr-to-stdout use-hwthread-cpus q \
        quiet v verbose nolocal pernode bynode byslot bycore bind-to-core bind-to-socket enable-recovery \
        noprefix s preload-binary leave-session-attached show-progress get-stack-traces report-state-on-timeout \
        continuous debug-daemons debug-daemons-file disable-recovery do-not-resolve fwd-mpirun-port novm xml \
        report-child-jobs-separately",
    one_value: "n np c N npernode npersocket ppr map-by rank-by bind-to cpu-set cpu-list cpus-per-proc \
        cpus-per-rank x H host hostfile machinefile default-hostfile rf rankfile wd wdir path prefix app stdin \
        timeout output-filename output display runtime-options launch-agent report-pid report-uri am tune \
        max-restarts ompi-server preload-files xml-file",
    two_values: "mca gmca prtemca pmixmca omca",
    elsewhere: "wd wdir path prefix x mca gmca prtemca am tune",
    unwrappable: "s preload-binary path app",
};

/// Without `-path`, which would not find a program that stands behind a wrapper.
const HYDRA: Syntax = Syntax {
    flags: "genvnone genvall envnone envall l prepend-rank v verbose print-all-exitcodes print-rank-map \
        enable-x disable-x disable-auto-cleanup disable-hostname-propagation enable-hostname-propagation \
        profile pmi-port skip-launch-node ordered-output",
    one_value: "n np ppn perhost grr f hostfile machinefile machine hosts host hostlist wdir genvlist \
        envlist configfile launcher launcher-exec bootstrap bootstrap-exec rmk topolib bind-to binding map-by \
        membind demux iface prepend-pattern outfile-pattern errfile-pattern outfile errfile nameserver \
        order-nodes localhost usize gpus-per-proc gtool",
    two_values: "genv env",
    elsewhere: "wdir genv env",
    unwrappable: "configfile",
};

/// An option whose value may be left out is a flag, since that value must follow `=`.
const SLURM: Syntax = Syntax {
    flags: "l label u unbuffered O overcommit s oversubscribe exclusive exact overlap K kill-on-bad-exit \
        k no-kill Q quiet v verbose E preserve-env pty contiguous X disable-status I immediate nice propagate \
        quit-on-interrupt resv-ports spread-job use-min-nodes x11 compress send-libs bcast multi-prog \
        whole interactive external-launcher oom-kill-step wait-for-children stepmgr container-mount-home \
        no-container-mount-home container-remap-root no-container-remap-root container-entrypoint \
        no-container-entrypoint container-entrypoint-log container-writable container-readonly",
    one_value: "n ntasks N nodes c cpus-per-task p partition t time A account J job-name o output e error \
        i input w nodelist x exclude m distribution C constraint G gpus q qos r relative D chdir W wait \
        mpi export cpu-bind cpu_bind cpu-freq mem mem-bind mem-per-cpu mem-per-gpu gres gres-flags hint \
        ntasks-per-node ntasks-per-core ntasks-per-socket ntasks-per-gpu threads-per-core cores-per-socket \
        sockets-per-node cpus-per-gpu gpus-per-node gpus-per-socket gpus-per-task gpu-bind gpu-freq jobid \
        signal task-prolog task-epilog prolog epilog het-group reservation network open-mode comment \
        F nodefile B extra-node-info S core-spec M clusters L licenses d dependency container \
        accel-bind acctg-freq b begin bcast-exclude deadline extra mail-type mail-user mincpus msg-timeout prefer \
        profile segment slurmd-debug switches tasks-per-node thread-spec T threads time-min tmp tres-bind \
        tres-per-task wckey container-id container-image container-mounts container-workdir container-name \
        container-save container-env",
    two_values: "",
    elsewhere: "D chdir multi-prog",
    unwrappable: "bcast multi-prog",
};

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

impl Layout {
    /// Reads `words` from position `start`, the first after the launcher.
    pub fn read(family: Family, words: &[OsString], start: usize) -> Self {
        let syntax = match family {
            Family::OpenMpi4 | Family::OpenMpi5 => OPEN_MPI,
            Family::Hydra | Family::IntelMpi => HYDRA,
            Family::Slurm => SLURM,
            Family::Unknown => return Self::default(),
        };
        let (mut layout, mut position, mut is_wrappable) = (Self::default(), start, true);
        while let Some(word) = words.get(position) {
            let word = word.to_string_lossy();
            if word == ":" {
                position += 1;
            } else if word.starts_with('-') {
                layout.options.push(position);
                let Some((name, values)) = syntax.option(family, &word, words.get(position + 1)) else {
                    return layout;
                };
                layout.looks_elsewhere |= lists(syntax.elsewhere, name);
                is_wrappable &= !lists(syntax.unwrappable, name);
                position += 1 + values;
            } else {
                layout.programs.push(position);
                position += words[position..].iter().take_while(|word| *word != ":").count();
            }
        }
        Self { complete: true, is_wrappable, ..layout }
    }
}

impl Syntax {
    /// An option's name, and how many of the following words are its values.
    fn option<'a>(&self, family: Family, word: &'a str, next: Option<&OsString>) -> Option<(&'a str, usize)> {
        let name = word.trim_start_matches('-');
        if family == Family::Slurm && !word.starts_with("--") && name.len() > 1 {
            // A short option with its value attached, as in `-n4`.
            let letter = name.get(..1)?;
            return (lists(self.one_value, letter) || letter == "K").then_some((letter, 0));
        }
        if let Some((name, _)) = name.split_once('=') {
            return (!lists(self.two_values, name)).then_some((name, 0));
        }
        // Hydra takes both `-genv NAME VALUE` and `-genv NAME=VALUE`.
        let joined = name.ends_with("env") && next.is_some_and(|next| next.to_string_lossy().contains('='));
        let kinds = [(self.flags, 0), (self.one_value, 1), (self.two_values, if joined { 1 } else { 2 })];
        kinds.into_iter().find(|(names, _)| lists(names, name)).map(|(_, values)| (name, values))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn programs(family: Family, line: &str) -> (Vec<&str>, bool) {
        let words: Vec<&str> = line.split(' ').collect();
        let layout = Layout::read(family, &words.iter().map(OsString::from).collect::<Vec<_>>(), 1);
        (layout.programs.iter().map(|&position| words[position]).collect(), layout.complete)
    }

    #[test]
    fn programs_are_told_from_options_and_their_values() {
        let hydra = "mpiexec -genv A b -genv C=d -l -n 2 ./a -n x : -env E f -np 1 b";
        assert_eq!(programs(Family::Hydra, hydra), (vec!["./a", "b"], true));
        let open_mpi = "mpirun --mca btl self -x A=b --oversubscribe -np 2 a --np 3";
        assert_eq!(programs(Family::OpenMpi4, open_mpi), (vec!["a"], true));
        assert_eq!(programs(Family::Slurm, "srun -N2 -n 4 --mpi=pmix -K -l ./a -n"), (vec!["./a"], true));
    }

    #[test]
    fn nothing_is_guessed_after_an_unknown_option() {
        assert_eq!(programs(Family::Hydra, "mpiexec -n 1 a : -novel value b"), (vec!["a"], false));
        assert_eq!(programs(Family::Slurm, "srun -lu ./a"), (vec![], false));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_words_give_positions_of_options_and_programs(
            family in prop::sample::select(vec![Family::OpenMpi4, Family::Hydra, Family::Slurm]),
            words in prop::collection::vec("(-{0,3}(n|np|x|mca|genv|env|K|l|mpi|app|é|))(=?[a2é:]{0,2})|:|\\PC{0,3}", 0..12),
        ) {
            let layout = Layout::read(family, &Vec::from_iter(words.iter().map(OsString::from)), 1);
            prop_assert!(layout.options.iter().all(|&at| at > 0 && words[at].starts_with('-')));
            prop_assert!(layout.programs.iter().all(|&at| at > 0 && !words[at].starts_with('-') && words[at] != ":"));
            prop_assert!(layout.complete || !layout.is_wrappable);
        }
    }
}
