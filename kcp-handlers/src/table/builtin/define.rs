//! The words in which the built-in kinds are declared, so that a column and its cell stay together.

use std::time::SystemTime;

use kcp_core::{Condition, json::Outline};
use serde_json::Value;

pub(super) use crate::table::field::Field;
use crate::table::{Column, Printer, Row, printer::RowOrder};

pub(super) const NONE: &str = "<none>";
pub(super) const UNSET: &str = "<unset>";
pub(super) const UNKNOWN: &str = "<unknown>";

pub(super) const NAME: Col = text("Name", "metadata.name", "The object's name.").format("name");
pub(super) const AGE: Col = timed("Age", "How long ago it was created.", |object, now| {
    object.at("metadata.creationTimestamp").age(now)
});

pub(in crate::table) struct Kind {
    pub(in crate::table) name: &'static str,
    /// `None` for every version.
    pub(in crate::table) version: Option<&'static str>,
    pub(super) columns: &'static [Col],
    pub(super) order: Option<RowOrder>,
    /// The paths that its columns read beside the name and the age. With none, they read anything.
    pub(super) reads: &'static [Str],
    /// The cells of its [`joint`] columns, in order.
    pub(super) joint: fn(Field<'_>, SystemTime) -> Vec<String>,
    pub(super) condition: fn(Field<'_>) -> Option<Condition>,
}

pub(super) const fn kind(name: &'static str, columns: &'static [Col]) -> Kind {
    Kind {
        name,
        version: None,
        columns,
        order: None,
        reads: &[],
        joint: |_, _| Vec::new(),
        condition: |_| None,
    }
}

impl Kind {
    pub(in crate::table) fn printer(&'static self) -> Printer {
        let columns = self.columns.iter().map(|column| {
            Column::new(column.name, column.kind)
                .with_format(column.format)
                .with_description(column.about)
                .with_priority(column.priority)
        });
        let paths = self.reads.iter().chain(&["metadata.creationTimestamp"]);
        let reads = paths.fold(Outline::default(), |all, path| all.with([], &Outline::of(path)));
        let reads = if self.reads.is_empty() { Outline::WHOLE } else { &reads };
        let mut printer = Printer::own(columns, reads, |object, now| {
            let mut joint = (self.joint)(object, now).into_iter();
            let cells = self.columns.iter().map(|column| column.cell.read(object, now, &mut joint));
            let mut row = Row::new(cells);
            row.conditions.extend((self.condition)(object));
            row
        });
        printer.order = self.order;
        printer
    }
}

type Str = &'static str;

#[derive(Clone, Copy)]
pub(super) struct Col {
    name: Str,
    kind: Str,
    format: Str,
    about: Str,
    priority: i32,
    cell: Cell,
}

#[derive(Clone, Copy)]
enum Cell {
    Text { path: Str, default: Str },
    Int { path: Str, default: i64 },
    Flag { path: Str, default: bool },
    Count { path: Str },
    Made(fn(Field<'_>) -> String),
    Timed(fn(Field<'_>, SystemTime) -> String),
    Json(fn(Field<'_>) -> Value),
    Joint,
}

impl Cell {
    fn read(
        self,
        object: Field<'_>,
        now: SystemTime,
        joint: &mut impl Iterator<Item = String>,
    ) -> Value {
        match self {
            Self::Text { path, default } => object.at(path).text_or(default).into(),
            Self::Int { path, default } => object.int_or(path, default).into(),
            Self::Flag { path, default } => object.at(path).0.as_bool().unwrap_or(default).into(),
            Self::Count { path } => object.items(path).count().into(),
            Self::Made(make) => make(object).into(),
            Self::Timed(make) => make(object, now).into(),
            Self::Json(make) => make(object),
            Self::Joint => joint.next().into(),
        }
    }
}

const fn column(name: Str, kind: Str, about: Str, cell: Cell) -> Col {
    Col { name, kind, format: "", about, priority: 0, cell }
}

/// The string at `path`.
pub(super) const fn text(name: Str, path: Str, about: Str) -> Col {
    text_or(name, path, "", about)
}

pub(super) const fn text_or(name: Str, path: Str, default: Str, about: Str) -> Col {
    column(name, "string", about, Cell::Text { path, default })
}

/// The integer at `path`.
pub(super) const fn int(name: Str, path: Str, about: Str) -> Col {
    int_or(name, path, 0, about)
}

pub(super) const fn int_or(name: Str, path: Str, default: i64, about: Str) -> Col {
    column(name, "integer", about, Cell::Int { path, default })
}

/// The boolean at `path`.
pub(super) const fn flag(name: Str, path: Str, default: bool, about: Str) -> Col {
    column(name, "boolean", about, Cell::Flag { path, default })
}

/// The length of the array at `path`.
pub(super) const fn count(name: Str, path: Str, about: Str) -> Col {
    column(name, "integer", about, Cell::Count { path })
}

/// Text that is worked out.
pub(super) const fn made(name: Str, about: Str, make: fn(Field<'_>) -> String) -> Col {
    column(name, "string", about, Cell::Made(make))
}

/// Text that depends on the time.
pub(super) const fn timed(name: Str, about: Str, make: fn(Field<'_>, SystemTime) -> String) -> Col {
    column(name, "string", about, Cell::Timed(make))
}

/// Text that is worked out together with that of other columns, by [`Kind::joint`].
pub(super) const fn joint(name: Str, about: Str) -> Col {
    column(name, "string", about, Cell::Joint)
}

/// A cell that is worked out and need not be text.
pub(super) const fn value(name: Str, about: Str, make: fn(Field<'_>) -> Value) -> Col {
    column(name, "string", about, Cell::Json(make))
}

impl Col {
    /// Printed only with `-o wide`.
    pub(super) const fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }

    pub(super) const fn format(self, format: Str) -> Self {
        Self { format, ..self }
    }

    /// Kubernetes declares some columns with another type than their cells have.
    pub(super) const fn declared(self, kind: Str) -> Self {
        Self { kind, ..self }
    }
}
