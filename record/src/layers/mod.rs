//! The table of layers. A layer is one family of functions that mprof counts, such as MPI's.

mod class;
pub mod files;
pub mod mpi;
mod openmp;
mod threads;

pub use class::Class;

/// How a layer's calls relate to those that are made within them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// All time within a call is the layer's, so the calls that it makes itself are not counted.
    Blocks,
    /// It may run the application's code, if only a signal handler, whose calls count as themselves.
    Encloses,
}

#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// As files and reports have it.
    pub name: &'static str,
    pub nature: Nature,
    /// Its time is communication. That of any other layer is a part of compute.
    pub is_mpi_time: bool,
    /// How much of the record its detail may fill, in sixteenths.
    pub record_share: usize,
    /// A part of the path of its Python module. A call from there has the Python line behind it as its site.
    pub python_module: Option<&'static str>,
    functions: &'static [(&'static str, Class)],
}

macro_rules! layers {
    ($($layer:ident => $description:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Layer { $($layer),* }

        impl Layer {
            pub const ALL: &[Self] = &[$(Self::$layer),*];

            pub const fn description(self) -> Description {
                match self { $(Self::$layer => $description),* }
            }
        }
    };
}

layers! {
    Mpi => Description {
        name: "mpi",
        nature: Nature::Blocks,
        is_mpi_time: true,
        record_share: 12,
        python_module: Some("/mpi4py/MPI."),
        functions: mpi::NAMES_AND_CLASSES,
    },
    Files => Description {
        name: "files",
        nature: Nature::Encloses,
        is_mpi_time: false,
        record_share: 2,
        python_module: None,
        functions: files::FUNCTIONS,
    },
    Threads => Description {
        name: "threads",
        nature: Nature::Encloses,
        is_mpi_time: false,
        record_share: 1,
        python_module: None,
        functions: threads::FUNCTIONS,
    },
    OpenMp => Description {
        name: "openmp",
        nature: Nature::Encloses,
        is_mpi_time: false,
        record_share: 1,
        python_module: None,
        functions: openmp::FUNCTIONS,
    },
}

pub const LAYER_COUNT: usize = Layer::ALL.len();
pub const FUNCTION_COUNT: usize = functions_before(LAYER_COUNT);

const fn functions_before(layer: usize) -> usize {
    if layer == 0 {
        0
    } else {
        functions_before(layer - 1) + Layer::ALL[layer - 1].description().functions.len()
    }
}

impl Layer {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|layer| layer.description().name == name)
    }

    /// For constants: a name that the layer lacks stops the build.
    pub const fn function_named(self, name: &str) -> Function {
        let mut position = 0;
        while !self.description().functions[position].0.as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
            position += 1;
        }
        self.function(position)
    }

    /// The function at this position of the layer's own list.
    pub const fn function(self, position: usize) -> Function {
        let (name, class) = self.description().functions[position];
        Function { number: (functions_before(self as usize) + position) as u16, layer: self, name, class }
    }
}

/// A function of any layer.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// What the record knows it by. MPI comes first, so its numbers are the rows of [`mpi::FUNCTIONS`].
    pub number: u16,
    pub layer: Layer,
    pub name: &'static str,
    pub class: Class,
}

impl Function {
    /// In its layer's own list.
    pub const fn position(self) -> usize {
        self.number as usize - functions_before(self.layer as usize)
    }

    pub fn numbered(number: usize) -> Option<Self> {
        let layer = Layer::ALL.iter().find(|&&layer| number < functions_before(layer as usize + 1))?;
        Some(layer.function(number - functions_before(*layer as usize)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_leads_back_to_its_function() {
        for &layer in Layer::ALL {
            for (position, &(name, _)) in layer.description().functions.iter().enumerate() {
                let found = Function::numbered(layer.function(position).number.into()).unwrap();
                assert_eq!((found.layer, found.name), (layer, name));
            }
        }
        assert!(Function::numbered(FUNCTION_COUNT).is_none());
        assert_eq!(Function::numbered(7).unwrap().name, mpi::FUNCTIONS[7].name);
    }

    #[test]
    fn the_other_layers_together_leave_half_of_the_record_to_mpi() {
        let others: usize = Layer::ALL[1..].iter().map(|layer| layer.description().record_share).sum();
        assert!(Layer::Mpi.description().record_share - others >= 8);
    }
}
