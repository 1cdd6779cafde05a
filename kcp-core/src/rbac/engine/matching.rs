//! Whether a rule's words reach what is asked for.

use crate::auth::Attributes;
use crate::rbac::PolicyRule;

impl PolicyRule {
    #[inline]
    pub(super) fn allows(&self, question: &Attributes<'_>) -> bool {
        // A role's rules mostly have the same verbs, so those come last.
        let is_covered = match question.non_resource_path() {
            Some(path) => self.has_path(path),
            None => {
                self.has_group(question.api_group())
                    && self.has_resource(question.resource(), question.subresource())
                    && self.has_name(Some(question.name().unwrap_or_default()))
            }
        };
        is_covered && self.has_verb(question.verb().as_str())
    }

    pub(super) fn allows_entry(&self) -> bool {
        self.has_path("/") && self.has_verb("access")
    }

    #[inline]
    pub(super) fn has_verb(&self, verb: &str) -> bool {
        self.verbs.cover(verb)
    }

    #[inline]
    pub(super) fn has_group(&self, group: &str) -> bool {
        self.api_groups.cover(group)
    }

    #[inline]
    pub(super) fn has_resource(&self, resource: &str, subresource: Option<&str>) -> bool {
        let Some(subresource) = subresource else {
            return self.resources.cover(resource);
        };
        self.resources.iter().any(|own| {
            let parent = own.strip_suffix(subresource).and_then(|own| own.strip_suffix('/'));
            own == "*" || parent.is_some_and(|parent| parent == resource || parent == "*")
        })
    }

    /// `None` asks for every name.
    #[inline]
    pub(super) fn has_name(&self, name: Option<&str>) -> bool {
        self.resource_names.is_empty() || self.resource_names.iter().any(|own| Some(own) == name)
    }

    #[inline]
    pub(super) fn has_path(&self, path: &str) -> bool {
        self.non_resource_urls.iter().any(|own| match own.ends_with('*') {
            true => path.starts_with(own.trim_end_matches('*')),
            false => own == path,
        })
    }
}
