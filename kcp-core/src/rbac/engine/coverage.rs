//! Whether the rules that a user holds cover those that it would give.
//!
//! A rule stands for every combination of its words, and there can be billions. So each list in turn
//! narrows the held rules to those that have a word, and words that leave the same rules are not
//! followed twice.

use std::collections::BTreeSet;

use crate::{json::Words, rbac::PolicyRule};

/// The most words that one check compares. Covering a product with others has no cheap answer.
pub(super) const MAX_COMPARISONS: usize = 20_000_000;

pub(super) enum Gap {
    /// Something that the wanted rule allows and no held one does.
    Missing(PolicyRule),
    TooComplex,
}

#[derive(Clone, Copy)]
enum List {
    Verbs,
    Groups,
    Resources,
    Names,
    Paths,
}

impl List {
    fn of(self, rule: &PolicyRule) -> &Words {
        match self {
            Self::Verbs => &rule.verbs,
            Self::Groups => &rule.api_groups,
            Self::Resources => &rule.resources,
            Self::Names => &rule.resource_names,
            Self::Paths => &rule.non_resource_urls,
        }
    }

    /// What a rule asks for in this list. `None` is every name.
    fn words(self, rule: &PolicyRule) -> impl Iterator<Item = Option<&str>> {
        let is_open = matches!(self, Self::Names) && rule.resource_names.is_empty();
        self.of(rule).iter().map(Some).chain(is_open.then_some(None))
    }

    fn has(self, rule: &PolicyRule, word: Option<&str>) -> bool {
        match (self, word) {
            (Self::Names, _) | (_, None) => rule.has_name(word),
            (Self::Verbs, Some(verb)) => rule.has_verb(verb),
            (Self::Groups, Some(group)) => rule.has_group(group),
            (Self::Resources, Some(resource)) => match resource.split_once('/') {
                Some((resource, subresource)) => rule.has_resource(resource, Some(subresource)),
                None => rule.has_resource(resource, None),
            },
            (Self::Paths, Some(path)) => rule.has_path(path),
        }
    }

    fn set(self, rule: &mut PolicyRule, word: Option<&str>) {
        *match self {
            Self::Verbs => &mut rule.verbs,
            Self::Groups => &mut rule.api_groups,
            Self::Resources => &mut rule.resources,
            Self::Names => &mut rule.resource_names,
            Self::Paths => &mut rule.non_resource_urls,
        } = Words::new(word);
    }
}

pub(super) struct Coverage<'a> {
    held: &'a [&'a PolicyRule],
    comparisons_left: usize,
}

impl<'a> Coverage<'a> {
    pub(super) fn new(held: &'a [&'a PolicyRule]) -> Self {
        Self { held, comparisons_left: MAX_COMPARISONS }
    }

    pub(super) fn check(&mut self, wanted: &PolicyRule) -> Result<(), Gap> {
        use List::{Groups, Names, Paths, Resources, Verbs};
        for lists in [&[Groups, Resources, Names, Verbs][..], &[Paths, Verbs]] {
            if lists.iter().all(|list| list.words(wanted).next().is_some()) {
                self.narrow(wanted, lists, &Vec::from_iter(0..self.held.len()))?;
            }
        }
        Ok(())
    }

    fn narrow(&mut self, wanted: &PolicyRule, lists: &[List], rules: &[usize]) -> Result<(), Gap> {
        let Some((&list, later)) = lists.split_first() else {
            return if rules.is_empty() {
                Err(Gap::Missing(PolicyRule::default()))
            } else {
                Ok(())
            };
        };
        let (held, mut followed) = (self.held, BTreeSet::new());
        for word in list.words(wanted) {
            let cost = rules.iter().map(|&at| list.of(held[at]).iter().count().max(1)).sum();
            self.comparisons_left =
                self.comparisons_left.checked_sub(cost).ok_or(Gap::TooComplex)?;
            let left = Vec::from_iter(rules.iter().copied().filter(|&at| list.has(held[at], word)));
            if followed.contains(&left) {
                continue;
            }
            let mut outcome = self.narrow(wanted, later, &left);
            if let Err(Gap::Missing(missing)) = &mut outcome {
                list.set(missing, word);
            }
            outcome?;
            followed.insert(left);
        }
        Ok(())
    }
}
