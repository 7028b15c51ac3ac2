//! The table layer on a model of its own: round trips, changed models, and damaged bytes.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::*;
use crate::terms::{Class, Role, State};
use crate::{Problem, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Document {
    number: u32,
    head: Place,
    rows: Vec<Row>,
    inner: Inner,
    ratio: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Inner {
    numbers: Vec<i16>,
    texts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Row {
    count: u64,
    place: Option<Place>,
    role: Role,
    pair: [f32; 2],
    flag: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    file: String,
    line: Option<i32>,
}

const DESCRIPTION: Description =
    Description { name: "test file", telling_table: "head", most_bytes: 32 << 20, unpacked_bytes: 4 << 20 };
static FORMAT: Format<Document> = Format::new(DESCRIPTION);

impl<T: Serialize + DeserializeOwned> Format<T> {
    fn write(&self, path: &Path, document: &T) -> Result<()> {
        crate::replace::write(path, &self.to_bytes(document).unwrap())
    }

    fn load(&self, path: &Path) -> Result<T> {
        self.read(path, |_| Ok(()))
    }
}

fn scratch() -> (tempfile::TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file.h5");
    (directory, path)
}

fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

fn documents() -> impl Strategy<Value = Document> {
    use proptest::collection::vec;
    use proptest::option::of;
    let text = || prop_oneof![20 => "[a-zé界 \\x00]{0,12}", 1 => (0..9000_usize).prop_map(|length| "x".repeat(length))];
    let place = move || (text(), of(any::<i32>())).prop_map(|(file, line)| Place { file, line });
    let role = prop_oneof![Just(Role::Plain), Just(Role::FailedPoll), Just(Role::Unfinished)];
    let row = (any::<u64>(), of(place()), role, any::<[f32; 2]>(), any::<bool>())
        .prop_map(|(count, place, role, pair, flag)| Row { count, place, role, pair, flag });
    let inner =
        (vec(any::<i16>(), 0..9), vec(text(), 0..9)).prop_map(|(numbers, texts)| Inner { numbers, texts });
    (any::<u32>(), place(), vec(row, 0..20), inner, of(any::<f64>()))
        .prop_map(|(number, head, rows, inner, ratio)| Document { number, head, rows, inner, ratio })
}

/// It has text of both kinds.
fn example() -> Document {
    let place = Place { file: "solver.c".into(), line: Some(7) };
    let row = Row { count: 3, place: Some(place.clone()), role: Role::Root, pair: [1.5, 2.5], flag: true };
    let inner = Inner { numbers: vec![-1, 2], texts: vec!["ends in\0".into(), String::new()] };
    Document { number: 5, head: place, rows: vec![row, Row::default()], inner, ratio: Some(0.5) }
}

fn read_bytes(path: &Path, bytes: &[u8]) -> std::result::Result<Document, Problem> {
    // Truncating a file in place would make ext4 write it out each time.
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
    FORMAT.load(path).map_err(|error| error.problem)
}

#[test]
fn any_document_survives_a_round_trip() {
    let (_directory, path) = scratch();
    let outcome = seeded(200).run(&documents(), |document| {
        prop_assert_eq!(read_bytes(&path, &FORMAT.to_bytes(&document).unwrap()).unwrap(), document);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_document_survives_being_added_to_a_streamed_table() {
    let (_directory, path) = scratch();
    let outcome = seeded(30).run(&documents(), |document| {
        StreamWriter::<u8>::create(&path, "none").unwrap().finish(&FORMAT, &document).unwrap();
        prop_assert_eq!(FORMAT.load(&path).unwrap(), document);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_outline_gives_what_parsing_gives() {
    let (_directory, path) = scratch();
    let outcome = seeded(200).run(&documents(), |document| {
        let bytes = FORMAT.to_bytes(&document).unwrap();
        let has_long_texts =
            bytes.windows(long_texts::DATASET.len()).any(|part| part == long_texts::DATASET.as_bytes());
        read_bytes(&path, &bytes).unwrap();
        prop_assert_eq!(&FORMAT.decode(&FORMAT.open(&path).unwrap()).unwrap(), &document);
        prop_assert_eq!(
            FORMAT.outlined(&content::Content::open(&path).unwrap()),
            (!has_long_texts).then_some(document)
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn one_long_text_does_not_widen_every_row() {
    let (_directory, path) = scratch();
    let mut document = Document::default();
    // More than one collection of the heap, in a file too large to be read at once.
    document.inner.texts = (0..70_000).map(|number| number.to_string()).collect();
    document.inner.texts[9] = "x".repeat(100_000);
    FORMAT.write(&path, &document).unwrap();
    assert!(fs::metadata(&path).unwrap().len() < 70_000 * 60);
    assert!(FORMAT.load(&path).unwrap() == document);
}

#[test]
fn later_and_earlier_models_read_each_other() {
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Later {
        added: u64,
        head: Place,
        added_rows: Vec<Row>,
        rows: Vec<LaterRow>,
        added_row: Row,
    }
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    struct LaterRow {
        state: State,
        class: Class,
        flag: bool,
        added: (Option<f64>, String, i8, Role),
        count: u64,
    }
    static LATER: Format<Later> = Format::new(DESCRIPTION);
    let (_directory, path) = scratch();
    FORMAT.write(&path, &example()).unwrap();
    let later = LATER.load(&path).unwrap();
    let rows = vec![LaterRow { count: 3, flag: true, ..Default::default() }, LaterRow::default()];
    assert_eq!(later, Later { head: example().head, rows, ..Default::default() });

    LATER.write(&path, &later).unwrap();
    let rows = vec![Row { count: 3, flag: true, ..Default::default() }, Row::default()];
    assert_eq!(FORMAT.load(&path).unwrap(), Document { head: example().head, rows, ..Default::default() });
}

/// HDF5's heap of long texts has unused room, where a flip does no harm.
#[test]
fn every_flipped_byte_is_noticed() {
    let (_directory, path) = scratch();
    for (document, has_heap) in
        [(Document { inner: Inner::default(), ..example() }, false), (example(), true)]
    {
        let intact = FORMAT.to_bytes(&document).unwrap();
        for position in 0..intact.len() {
            let mut bytes = intact.clone();
            bytes[position] ^= [0xff, 0x01, 0x10][position % 3];
            let read = read_bytes(&path, &bytes);
            assert!(read.ok().is_none_or(|read| has_heap && read == document), "byte {position}");
        }
    }
}

#[test]
fn every_truncation_is_called_one() {
    let (_directory, path) = scratch();
    let intact = FORMAT.to_bytes(&example()).unwrap();
    for length in (0..100).chain((100..intact.len()).rev().step_by(37)) {
        assert!(
            matches!(read_bytes(&path, &intact[..length]), Err(Problem::Truncated { .. })),
            "{length} bytes"
        );
    }
}

#[test]
fn a_file_past_the_limit_is_absurd() {
    static SMALL: Format<Document> = Format::new(Description { most_bytes: 1000, ..DESCRIPTION });
    let (_directory, path) = scratch();
    FORMAT.write(&path, &Document { rows: vec![Row::default(); 100], ..Default::default() }).unwrap();
    assert!(matches!(SMALL.load(&path).unwrap_err().problem, Problem::Absurd(_)));
}

#[test]
fn a_list_in_a_row_is_refused_by_name() {
    #[derive(Default, Serialize, Deserialize)]
    struct Nested {
        rows: Vec<Inner>,
    }
    let error = Format::new(DESCRIPTION).to_bytes(&Nested::default()).unwrap_err();
    assert!(error.to_string().contains("cannot hold numbers"), "{error}");
}

#[test]
fn any_piece_of_a_streamed_table_reads_back_unless_its_block_is_damaged() {
    type Pair = (u32, Option<f64>);
    let (directory, path) = scratch();
    let rows: Vec<Pair> = (0..2500).map(|row| (row, (row % 3 == 0).then_some(row.into()))).collect();
    let mut writer = StreamWriter::<Pair>::create(&path, "pairs").unwrap();
    for (index, piece) in rows.chunks(700).enumerate() {
        assert_eq!(writer.append(piece).unwrap(), index as u64 * 700);
    }
    assert!(!path.exists());
    writer.finish(&FORMAT, &example()).unwrap();
    drop(StreamWriter::<Pair>::create(&path, "pairs").unwrap());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    assert_eq!(FORMAT.load(&path).unwrap(), example());

    let file = hdf5_pure::File::open_rw(&path).unwrap();
    let mut pairs = file.dataset("pairs").unwrap();
    let (datatype, mut bytes) = (pairs.datatype().unwrap(), pairs.read_raw().unwrap());
    bytes[1100 * 13] ^= 1;
    pairs.write_staged(|pairs| _ = pairs.with_raw_data(datatype, bytes, 2500)).unwrap();
    file.close().unwrap();
    let source = FORMAT.open(&path).unwrap();
    let reader = StreamReader::<Pair>::open(&source, "pairs").unwrap();
    let outcome = seeded(200).run(&(0..2500_usize, 1..600_usize), |(first, count)| {
        let touches_damage = first < 2048 && first + count > 1024;
        let expected = rows.get(first..first + count).filter(|_| !touches_damage);
        let read = reader.read(&source, first as u64, count as u64).ok();
        prop_assert_eq!(read.as_deref(), expected);
        Ok(())
    });
    outcome.unwrap();
}
