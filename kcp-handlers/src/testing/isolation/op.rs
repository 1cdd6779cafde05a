//! What a history is made of. Nothing here knows a kind or a workspace.

/// One of the two callers in a history.
pub(super) type Side = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    /// `None` is both at once.
    pub(super) by: Option<Side>,
    pub(super) op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Op {
    pub(super) verb: Verb,
    pub(super) namespace: Namespace,
    /// The last letter of the object's name.
    pub(super) name: char,
    /// The value of the label that is written.
    pub(super) colour: &'static str,
    pub(super) options: Vec<Opt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    MergePatch,
    JsonPatch,
    StrategicPatch,
    Apply,
    Delete,
    DeleteCollection,
    CreateNamespace,
    GetNamespace,
    DeleteNamespace,
    /// A path that names no resource.
    Discover(&'static str),
    /// Gives the server's background work a moment.
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Namespace {
    First,
    Second,
    /// One that the history itself creates and deletes.
    Scratch,
}

/// An option that selects or shapes a result, or changes how a write is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Opt {
    AllNamespaces,
    AllWorkspaces,
    LabelEquals,
    LabelDiffers,
    LabelIn,
    LabelNotIn,
    LabelExists,
    LabelAbsent,
    FieldName,
    FieldOtherName,
    FieldNamespace,
    /// A field of the sample's own.
    FieldContent,
    Table,
    TableOfObjects,
    Metadata,
    AnyVersion,
    SinceVersion,
    ExactVersion,
    Limit,
    /// The continue token that the other side was given.
    ForeignContinue,
    InitialEvents,
    Bookmarks,
    LegacyPath,
    Status,
    Scale,
    /// Another one that discovery lists, by its position.
    Subresource(usize),
    DryRun,
    Precondition,
    Force,
    GenerateName,
    /// A create adds one, and a merge patch takes it away.
    Finalizer,
    /// An owner reference to the object `a`.
    Owner,
    /// The other side's cluster, in the object's `kcp.io/cluster` annotation.
    ForeignCluster,
    /// One UID that both sides send.
    SameUid,
    /// The sample as it is, so that both sides send the same fields.
    SameContent,
}

impl Verb {
    pub(super) const READS: [Self; 3] = [Self::Get, Self::List, Self::Watch];
    /// What can be done to an object that exists.
    pub(super) const CHANGES: [Self; 7] = [
        Self::Update,
        Self::Delete,
        Self::MergePatch,
        Self::Apply,
        Self::DeleteCollection,
        Self::JsonPatch,
        Self::StrategicPatch,
    ];

    /// The options that go with it on any kind.
    #[rustfmt::skip]
    pub(super) fn options(self) -> &'static [Opt] {
        use Opt::*;
        match self {
            Self::Get => &[Table, Metadata, AnyVersion, Status, Scale],
            Self::List => &[
                LabelEquals, LabelDiffers, LabelIn, LabelNotIn, LabelExists, LabelAbsent, FieldName,
                FieldOtherName, FieldNamespace, FieldContent, Table, TableOfObjects, Metadata,
                AnyVersion, SinceVersion, ExactVersion, Limit, ForeignContinue,
            ],
            Self::Watch => &[
                SinceVersion, LabelEquals, FieldName, LabelIn, FieldContent, Table, Metadata,
                AnyVersion, InitialEvents, Bookmarks, LegacyPath,
            ],
            Self::Create => &[SameContent, GenerateName, DryRun, ForeignCluster, SameUid],
            Self::Update => &[Precondition, Status, DryRun, ForeignCluster],
            Self::MergePatch => &[Precondition, Status, Scale, DryRun],
            Self::Apply => &[Force, Status],
            Self::Delete => &[Precondition, DryRun],
            Self::DeleteCollection => &[LabelEquals, LabelIn, FieldName],
            _ => &[],
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::MergePatch => "merge patch",
            Self::JsonPatch => "JSON patch",
            Self::StrategicPatch => "strategic merge patch",
            Self::Apply => "apply",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::CreateNamespace => "create a namespace",
            Self::GetNamespace => "get a namespace",
            Self::DeleteNamespace => "delete a namespace",
            Self::Discover(_) => "discovery",
            Self::Pause => "pause",
        }
    }
}

impl Opt {
    pub(super) fn name(self) -> &'static str {
        use Opt::*;
        match self {
            AllNamespaces => "all namespaces",
            AllWorkspaces => "the wildcard",
            LabelEquals | LabelDiffers | LabelExists | LabelAbsent => "a label selector",
            LabelIn | LabelNotIn => "a set-based label selector",
            FieldName | FieldOtherName | FieldNamespace => "a field selector on metadata",
            FieldContent => "a field selector on its own fields",
            Table | TableOfObjects => "a table",
            Metadata => "partial metadata",
            AnyVersion | SinceVersion => "resourceVersion",
            ExactVersion => "an exact resourceVersion",
            Limit => "limit",
            ForeignContinue => "another workspace's continue token",
            InitialEvents => "sendInitialEvents",
            Bookmarks => "bookmarks",
            LegacyPath => "a /watch/ path",
            Status => "/status",
            Scale => "/scale",
            Subresource(_) => "another subresource",
            DryRun => "dryRun",
            Precondition => "a precondition",
            Force => "force",
            GenerateName => "generateName",
            Finalizer => "a finalizer",
            Owner => "an owner",
            ForeignCluster => "another workspace's kcp.io/cluster",
            SameUid => "a given UID",
            SameContent => "the sample unchanged",
        }
    }
}

impl Op {
    /// On the red object `a` of the first namespace.
    pub(super) fn new(verb: Verb) -> Self {
        Self { verb, namespace: Namespace::First, name: 'a', colour: "red", options: Vec::new() }
    }

    pub(super) fn with(mut self, options: impl IntoIterator<Item = Opt>) -> Self {
        self.options.extend(options);
        self
    }

    pub(super) fn named(self, name: char) -> Self {
        Self { name, ..self }
    }

    pub(super) fn coloured(self, colour: &'static str) -> Self {
        Self { colour, ..self }
    }

    pub(super) fn inside(self, namespace: Namespace) -> Self {
        Self { namespace, ..self }
    }

    pub(super) fn by(&self, side: Side) -> Step {
        Step { by: Some(side), op: self.clone() }
    }

    pub(super) fn has(&self, option: Opt) -> bool {
        self.options.contains(&option)
    }

    pub(super) fn is_read(&self) -> bool {
        Verb::READS.contains(&self.verb) || matches!(self.verb, Verb::Discover(_))
    }

    /// Whether the API lets the answer be as old as the server likes, or rests on what the other
    /// side did. Such an answer is searched for the other side's mark, and compared with nothing.
    pub(super) fn may_vary(&self) -> bool {
        self.has(Opt::AnyVersion)
            || self.has(Opt::ForeignContinue)
            || (self.verb == Verb::List && self.has(Opt::SinceVersion))
    }

    /// Whether it names a version. One that all workspaces share may rightly be too old by then.
    pub(super) fn may_expire(&self) -> bool {
        self.has(Opt::SinceVersion) || self.has(Opt::ExactVersion)
    }
}

impl Step {
    pub(super) fn is_by(&self, side: Side) -> bool {
        self.by.is_none_or(|by| by == side)
    }
}
