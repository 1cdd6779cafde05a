//! Kubernetes' dialect of JSONPath, which allows `.my-key` and `.a\.b/c` where RFC 9535 does not.
//!
//! Filters do not nest, and `..` keeps its own stack, so no input makes anything here recurse deeply.

mod parse;

use std::cmp::Ordering;

use kcp_core::json::{Json, JsonBuf, Kind};
use smallvec::{SmallVec, smallvec};

pub(super) struct JsonPath(Vec<Step>);

enum Step {
    /// `.name`
    Key(String),
    /// `.*`
    Children,
    /// `..`: the value and everything below it that has children.
    Descend,
    /// `[2]` or `[-1]`
    Index(i64),
    /// `[1:5:2]` or `[*]`
    Slice { start: Option<i64>, end: Option<i64>, stride: usize },
    /// `[0,2]` or `['a','b']`
    Union(Vec<JsonPath>),
    /// `[?(@.a)]` or `[?(@.a==1)]`
    Filter(Operand, Option<(Comparison, Operand)>),
}

enum Operand {
    Path(JsonPath),
    Literal(JsonBuf),
    /// One without quotes. Kubernetes takes the path, and fails when it gets here.
    Word,
}

#[derive(Clone, Copy)]
enum Comparison {
    Equal,
    NotEqual,
    Order(fn(Ordering) -> bool),
}

/// How many more values may be visited. Unions and `..` multiply the work, step after step.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn new(steps: usize) -> Self {
        Self(steps)
    }

    /// `None` once it has run out.
    pub(super) fn spend(&mut self, steps: usize) -> Option<()> {
        let left = self.0.checked_sub(steps);
        self.0 = left.unwrap_or(0);
        left.map(drop)
    }
}

/// Finding a key or an index passes over those before it, which is far cheaper than a visit.
const PASSED_PER_STEP: usize = 32;

type Found<'a> = SmallVec<[&'a Json; 4]>;

impl JsonPath {
    /// The first match. As in Kubernetes there is none if any part of the search goes wrong, such
    /// as an index out of range or a comparison of two types.
    pub(super) fn first<'a>(&self, root: &'a Json, budget: &mut Budget) -> Option<&'a Json> {
        self.find(smallvec![root], budget)?.first().copied()
    }

    /// The keys with which it starts. It reads nothing outside of them.
    pub(super) fn leading_keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map_while(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            _ => None,
        })
    }

    fn find<'a>(&self, mut found: Found<'a>, budget: &mut Budget) -> Option<Found<'a>> {
        for step in &self.0 {
            // A step that finds nothing still takes time.
            budget.spend(found.len().max(1))?;
            let mut next = Found::new();
            step.apply(&found, &mut next, budget)?;
            found = next;
        }
        Some(found)
    }
}

impl Step {
    fn apply<'a>(&self, from: &[&'a Json], to: &mut Found<'a>, budget: &mut Budget) -> Option<()> {
        let mut keep = |value, budget: &mut Budget| budget.spend(1).map(|()| to.push(value));
        let mut values = from.iter().copied();
        match self {
            Self::Key(key) => values.try_for_each(|value| {
                let mut passed = 0;
                let found = value.fields().inspect(|_| passed += 1).find(|(own, _)| own == key);
                budget.spend(passed / PASSED_PER_STEP)?;
                found.map_or(Some(()), |(_, found)| keep(found, budget))
            }),
            Self::Children => values.flat_map(children).try_for_each(|child| keep(child, budget)),
            Self::Descend => {
                let mut pending: Vec<_> = values.rev().collect();
                while let Some(value) = pending.pop() {
                    let before = pending.len();
                    for child in children(value) {
                        budget.spend(1)?;
                        pending.push(child);
                    }
                    if pending.len() > before {
                        pending[before..].reverse();
                        keep(value, budget)?;
                    }
                }
                Some(())
            }
            Self::Index(index) => values.filter(|value| !value.is_null()).try_for_each(|value| {
                keep(value.items().nth(position(*index, length(value, budget)?)?)?, budget)
            }),
            Self::Slice { start, end, stride } => {
                for value in values.filter(|value| !value.is_null()) {
                    let length = length(value, budget)?;
                    let start = start.map_or(Some(0), |start| position(start, length))?;
                    let end = end.map_or(Some(length), |end| position(end, length))?;
                    // Kubernetes looks no further than the first array that gives nothing.
                    if start == end {
                        break;
                    }
                    let items = (start < end && end <= length).then(|| value.items().take(end))?;
                    items.skip(start).step_by(*stride).try_for_each(|v| keep(v, budget))?;
                }
                Some(())
            }
            Self::Union(paths) => paths.iter().try_for_each(|path| {
                path.find(from.into(), budget)?.into_iter().try_for_each(|v| keep(v, budget))
            }),
            Self::Filter(left, test) => values.try_for_each(|value| {
                for item in value.is_array().then(|| value.items())? {
                    budget.spend(1)?;
                    if passes(item, left, test.as_ref(), budget)? {
                        keep(item, budget)?;
                    }
                }
                Some(())
            }),
        }
    }
}

fn children(value: &Json) -> impl Iterator<Item = &Json> {
    value.items().chain(value.fields().map(|(_, field)| field))
}

/// `None` unless it is a list.
fn length(list: &Json, budget: &mut Budget) -> Option<usize> {
    let length = list.is_array().then(|| list.items().count())?;
    budget.spend(length / PASSED_PER_STEP).map(|()| length)
}

/// A negative index counts from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(distance) } else { Some(distance) }
}

fn passes(
    item: &Json,
    left: &Operand,
    test: Option<&(Comparison, Operand)>,
    budget: &mut Budget,
) -> Option<bool> {
    let left = left.find(item, budget)?;
    let Some((comparison, right)) = test.filter(|_| !left.is_empty()) else {
        return Some(!left.is_empty());
    };
    match (left.as_slice(), right.find(item, budget)?.as_slice()) {
        ([_], []) => Some(false),
        ([left], [right]) => comparison.holds(left, right, budget),
        _ => None,
    }
}

impl Operand {
    fn find<'a>(&'a self, item: &'a Json, budget: &mut Budget) -> Option<Found<'a>> {
        match self {
            Self::Path(path) => path.find(smallvec![item], budget),
            Self::Literal(value) => Some(smallvec![&**value]),
            Self::Word => None,
        }
    }
}

impl Comparison {
    fn holds(self, left: &Json, right: &Json, budget: &mut Budget) -> Option<bool> {
        let ordering = match (left.kind(), right.kind()) {
            (Kind::String(left), Kind::String(right)) => {
                budget.spend(left.len().min(right.len()) / 256)?;
                left.cmp(right)
            }
            (Kind::Number(_), Kind::Number(_)) => match (left.as_i64(), right.as_i64()) {
                (Some(left), Some(right)) => left.cmp(&right),
                (None, None) => left.as_f64()?.partial_cmp(&right.as_f64()?)?,
                // Go does not compare an integer with a fraction.
                _ => return None,
            },
            (Kind::Bool(left), Kind::Bool(right)) if !matches!(self, Self::Order(_)) => {
                left.cmp(&right)
            }
            _ => return None,
        };
        Some(match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Order(holds) => holds(ordering),
        })
    }
}
