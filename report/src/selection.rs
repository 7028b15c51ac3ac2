//! Applies `--table` and `--sort` to a view, and refuses a table or column that it lacks.

use std::fmt::Display;

use mprof_store::profile::{Profile, Rank, RankSite};

use crate::output::Error;
use crate::style::plain;
use crate::table::Table;
use crate::tables::{self, TABLES, TableKind};
use crate::view::{Selection, View};

impl<'a> View<'a> {
    /// Checks the selection against the profile. `rank_sites` is called once for each chosen rank.
    pub fn select<E: Display>(
        profile: &'a Profile,
        selection: &Selection,
        rank_sites: impl FnMut(&Rank) -> Result<Vec<RankSite>, E>,
    ) -> Result<Self, Error> {
        let view = Self::of_chosen_ranks(profile, selection, rank_sites)?;
        view.check_table()?;
        view.check_sort(kinds_for(selection))?;
        Ok(view)
    }

    fn check_table(&self) -> Result<(), Error> {
        let Some(key) = &self.selection.table else { return Ok(()) };
        let available: Vec<_> = TABLES.iter().filter(|kind| self.has(kind)).map(|kind| kind.key).collect();
        let cause = match tables::kind(key) {
            Some(kind) if self.has(kind) => return Ok(()),
            Some(_) => format!("the table {key} is kept only for the whole job; drop --rank, or"),
            None => format!("there is no table '{}';", plain(key)),
        };
        Err(Error::Request(format!("{cause} choose one of: {}", available.join(", "))))
    }

    /// Fails unless one of `kinds` has the column to sort by.
    pub(crate) fn check_sort(&self, kinds: &[TableKind]) -> Result<(), Error> {
        let Some(wanted) = &self.selection.sort else { return Ok(()) };
        if kinds.iter().any(|kind| self.sort_key(kind, &(kind.build)(self)).is_some()) {
            return Ok(());
        }
        let remedy = match kinds {
            [kind] => {
                let keys: Vec<_> = (kind.build)(self).exported().map(|column| column.key()).collect();
                format!("the columns of {} are: {}", kind.key, plain(&keys.join(", ")))
            }
            _ => "try time, wait, calls, bytes or name, or add --table to see a table's columns".to_owned(),
        };
        Err(Error::Request(format!("there is no column '{}' to sort by; {remedy}", plain(wanted))))
    }

    /// The column that `--sort` means in this table: a key, a heading, or a key without its unit.
    pub(crate) fn sort_key(&self, kind: &TableKind, table: &Table) -> Option<String> {
        let wanted = self.selection.sort.as_deref()?;
        let heading = kind.shown_columns().find(|(heading, _)| heading.eq_ignore_ascii_case(wanted));
        let spellings = ["", "_s", ".mean", "_s.mean", "_sent"].map(|ending| format!("{wanted}{ending}"));
        let exported = |key: &String| table.column(key).is_some_and(|column| column.exported);
        let mut spellings = spellings.into_iter().chain([format!("counters.{wanted}")]);
        spellings.find(exported).or(heading.map(|(_, key)| key.to_owned()))
    }

    pub(crate) fn has(&self, kind: &TableKind) -> bool {
        kind.by_rank || self.selection.ranks.is_none()
    }

    /// Its first `limit` rows are sorted as asked; the rest are there only to be counted.
    pub(crate) fn table(&self, kind: &TableKind, limit: usize) -> Table<'_> {
        let mut table = (kind.build)(self);
        if let Some(key) = self.sort_key(kind, &table) {
            table.sort(&key, limit);
        }
        table
    }
}

/// The table that was asked for, or all.
pub(crate) fn kinds_for(selection: &Selection) -> &'static [TableKind] {
    selection.table.as_deref().and_then(tables::kind).map_or(TABLES, std::slice::from_ref)
}
