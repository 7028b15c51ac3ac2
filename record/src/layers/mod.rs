//! The table of layers. A layer is one family of functions that mprof counts, such as MPI's.

mod class;
mod devices;
pub mod files;
pub mod library;
pub mod mpi;
mod openacc;
mod openmp;
mod shmem;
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
    /// How much of the record its detail may fill, in parts of [`RECORD_PARTS`].
    pub record_share: usize,
    /// A part of the path of its Python module. A call from there has the Python line behind it as its site.
    pub python_module: Option<&'static str>,
    /// Otherwise `--layers` must ask for it.
    pub is_on_by_default: bool,
    functions: &'static [(&'static str, Class)],
}

pub const RECORD_PARTS: usize = 64;

/// What most layers are like.
const USUAL: Description = Description {
    name: "",
    nature: Nature::Encloses,
    is_mpi_time: false,
    record_share: 1,
    python_module: None,
    is_on_by_default: true,
    functions: &[],
};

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
        record_share: 48,
        python_module: Some("/mpi4py/MPI."),
        functions: mpi::NAMES_AND_CLASSES,
        ..USUAL
    },
    Files => Description { name: "files", record_share: 6, functions: files::FUNCTIONS, ..USUAL },
    Threads => Description { name: "threads", record_share: 2, functions: threads::FUNCTIONS, ..USUAL },
    OpenMp => Description { name: "openmp", record_share: 2, functions: openmp::FUNCTIONS, ..USUAL },
    Shmem => Description {
        name: "shmem",
        nature: Nature::Blocks,
        is_mpi_time: true,
        record_share: 2,
        functions: shmem::FAMILIES,
        ..USUAL
    },
    OpenCl => Description { name: "opencl", nature: Nature::Blocks, functions: devices::OPENCL, ..USUAL },
    // Off until it has been verified on hardware: see docs/gpus.md.
    Cuda => Description { name: "cuda", is_on_by_default: false, functions: devices::CUDA, ..USUAL },
    OpenAcc => Description { name: "openacc", functions: openacc::FUNCTIONS, ..USUAL },
    Library => Description { name: "library", functions: library::FAMILIES, ..USUAL },
    Annotations => Description { name: "annotations", record_share: 0, ..USUAL },
}

/// These layers learn their functions' names as the program runs. Each entry of their lists stands for a family.
const NAMING_LAYERS: [Layer; 2] = [Layer::Shmem, Layer::Library];
/// The number of such a function is 1 + its family, and below that its row of [`crate::FunctionName`].
const NAME_BITS: u32 = 12;
pub const MOST_NAMED_FUNCTIONS: u32 = 1 << NAME_BITS;
const _: () = assert!(FUNCTION_COUNT < 1 << NAME_BITS);

fn families() -> impl Iterator<Item = Function> {
    let of_layer = |layer: Layer| (0..layer.description().functions.len()).map(move |at| layer.function(at));
    NAMING_LAYERS.into_iter().flat_map(of_layer)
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

    /// The first that has it. The layer must have one.
    pub fn function_of_class(self, class: Class) -> Function {
        self.function(self.description().functions.iter().take_while(|function| function.1 != class).count())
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

    /// The member of this family that has its name in that row.
    pub fn member(self, name_row: u32) -> Option<Self> {
        let family = families().position(|family| family.number == self.number)? as u32;
        Some(Self { number: u16::try_from((1 + family) << NAME_BITS | name_row).ok()?, ..self })
    }

    /// For a member of a family.
    pub fn name_row(self) -> Option<u32> {
        let number = u32::from(self.number);
        (number >= MOST_NAMED_FUNCTIONS).then_some(number % MOST_NAMED_FUNCTIONS)
    }

    /// A member of a family comes with the family's name.
    pub fn numbered(number: usize) -> Option<Self> {
        if let Some(family) = (number >> NAME_BITS).checked_sub(1) {
            return Some(Self { number: number.try_into().ok()?, ..families().nth(family)? });
        }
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
    fn a_member_of_any_family_leads_back_to_its_class_and_its_name() {
        for family in families() {
            let found = Function::numbered(family.member(4095).unwrap().number.into()).unwrap();
            assert_eq!(
                (found.layer, found.class, found.name_row()),
                (family.layer, family.class, Some(4095))
            );
            assert_eq!(family.name_row(), None);
        }
    }

    #[test]
    fn the_other_layers_together_leave_half_of_the_record_to_mpi() {
        let others: usize = Layer::ALL[1..].iter().map(|layer| layer.description().record_share).sum();
        assert!(Layer::Mpi.description().record_share - others >= RECORD_PARTS / 2);
    }
}
