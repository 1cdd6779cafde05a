//! The histories: fixed ones that try each verb with each option, and random ones that mix them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::kind::Kind;
use super::op::{Namespace, Op, Opt, Step, Verb};

pub(super) type History = Vec<Step>;

/// Histories for the owners of two workspaces.
pub(super) fn between_tenants(kind: &Kind) -> Vec<History> {
    let mut histories = reads(kind);
    histories.extend(watches());
    histories.push(at_once());
    // Each plain verb comes before the options of any, so that a leak is found in its plainest form.
    let mut writes =
        Vec::from_iter(Verb::CHANGES.into_iter().chain([Verb::Create]).flat_map(variants));
    writes.sort_by_key(|op| op.options.len());
    histories.extend(writes.iter().map(|op| match op.verb {
        Verb::Create => creation(op),
        _ => change(op),
    }));
    histories.extend([ownership(), finalization()]);
    if kind.namespaces.is_some() {
        histories.extend([namespace_life(0, 1), namespace_life(1, 0)]);
    }
    histories
}

/// Histories for a workspace's owner, who is side 0, and for one who may not enter.
pub(super) fn with_outsider(kind: &Kind) -> Vec<History> {
    let paths = ["/api", "/apis", "/version", "/openapi/v2", "/readyz", "/no-such-path"];
    let mut reads = Vec::from(Verb::READS.map(Op::new));
    reads.extend([
        Op::new(Verb::Get).named('b'),
        Op::new(Verb::Get).with([Opt::Status]),
        Op::new(Verb::List).with([Opt::AllNamespaces]),
        Op::new(Verb::List).with([Opt::Table]),
        Op::new(Verb::Watch).with([Opt::LegacyPath]),
        Op::new(Verb::GetNamespace),
    ]);
    reads.extend(subresources(kind));
    // The owner goes first, to fill any cache that forgets the user.
    let mut looking = vec![Op::new(Verb::Create).by(0)];
    looking.extend(reads.iter().flat_map(|op| [op.by(0), op.by(1)]));
    looking.extend(paths.map(|path| Op::new(Verb::Discover(path)).by(1)));
    looking.push(Op::new(Verb::List).with([Opt::AllWorkspaces, Opt::AllNamespaces]).by(1));

    let mut touching = vec![Op::new(Verb::Create).by(0), Op::new(Verb::Create).named('b').by(1)];
    for verb in Verb::CHANGES.into_iter().chain([Verb::Create]) {
        touching.extend([Op::new(verb).coloured("blue").by(1), Op::new(Verb::List).by(0)]);
    }
    touching.push(Op::new(Verb::Get).by(0));
    vec![looking, touching]
}

/// The verb alone, and with each of its options.
fn variants(verb: Verb) -> impl Iterator<Item = Op> {
    let options = verb.options().iter().copied().map(Some);
    [None].into_iter().chain(options).map(move |option| Op::new(verb).with(option))
}

fn subresources(kind: &Kind) -> impl Iterator<Item = Op> {
    (0..kind.subresources.len()).map(|at| Op::new(Verb::Get).with([Opt::Subresource(at)]))
}

/// Each side has an object that the other has too, and one that the other lacks.
fn population() -> History {
    let create = Op::new(Verb::Create);
    let plain = create.clone().with([Opt::SameContent]);
    vec![
        create.by(0),
        create.clone().coloured("blue").by(1),
        plain.clone().named('b').coloured("blue").by(0),
        plain.named('c').by(1),
    ]
}

/// One side reads after the other, to meet what that left in a cache.
fn in_turn(reads: impl IntoIterator<Item = Op>) -> History {
    population().into_iter().chain(reads.into_iter().flat_map(|op| [op.by(0), op.by(1)])).collect()
}

fn reads(kind: &Kind) -> Vec<History> {
    let gets = variants(Verb::Get).chain(subresources(kind));
    let gets = gets.flat_map(|op| [op.clone(), op.named('c')]);
    let mut histories = vec![in_turn(variants(Verb::List)), in_turn(gets)];
    if kind.namespaces.is_some() {
        let elsewhere = Op::new(Verb::Create).inside(Namespace::Second);
        let lists = in_turn(variants(Verb::List).map(|op| op.with([Opt::AllNamespaces])));
        histories.push([vec![elsewhere.by(0), elsewhere.named('b').by(1)], lists].concat());
    }
    histories
}

fn watches() -> Vec<History> {
    let across = variants(Verb::Watch).take(4).map(|op| op.with([Opt::AllNamespaces]));
    let all = Vec::from_iter(variants(Verb::Watch).chain(across));
    // A few at a time, since a server may bound a user's open watches.
    Vec::from_iter(all.chunks(4).map(|some| {
        let mut history = in_turn(some.iter().cloned());
        for side in [0, 1] {
            history.extend([
                Op::new(Verb::Create).named('d').by(side),
                Op::new(Verb::MergePatch).coloured(["green", "red"][side]).by(side),
                Op::new(Verb::Delete).named('d').by(side),
            ]);
        }
        history
    }))
}

/// For state that requests share while they run, and for calls that are joined into one.
fn at_once() -> History {
    let verbs = [Verb::Create, Verb::Get, Verb::List, Verb::Watch, Verb::MergePatch, Verb::Get];
    Vec::from(verbs.map(|verb| Step { by: None, op: Op::new(verb) }))
}

fn creation(create: &Op) -> History {
    let red = Op::new(Verb::List).with([Opt::LabelEquals]);
    vec![
        create.by(0),
        create.clone().coloured("blue").by(1),
        create.clone().named('b').by(1),
        red.by(0),
        Op::new(Verb::Get).named('b').by(0),
        Op::new(Verb::Get).by(0),
        Op::new(Verb::List).by(1),
    ]
}

/// The change is made where only the other side has the object, and then where both have.
fn change(op: &Op) -> History {
    let (create, get) = (Op::new(Verb::Create), Op::new(Verb::Get));
    let red = Op::new(Verb::List).with([Opt::LabelEquals]);
    // Some servers take no update, and no status, without a version.
    let needs_version = op.verb == Verb::Update && !op.options.is_empty();
    let write =
        |colour| op.clone().coloured(colour).with(needs_version.then_some(Opt::Precondition));
    vec![
        create.by(0),
        Op::new(Verb::Watch).by(0),
        write("green").by(1),
        get.by(0),
        create.by(1),
        write("blue").by(0),
        get.by(1),
        red.by(1),
        write("green").by(1),
        write("red").by(0),
        get.by(0),
    ]
}

/// Deleting an owner collects only its own workspace's dependants.
fn ownership() -> History {
    let (owner, dependant) =
        (Op::new(Verb::Create), Op::new(Verb::Create).named('b').with([Opt::Owner]));
    vec![
        owner.by(0),
        owner.by(1),
        dependant.by(0),
        dependant.by(1),
        Op::new(Verb::Delete).by(0),
        Op::new(Verb::Pause).by(0),
        Op::new(Verb::List).by(1),
    ]
}

/// A delete that waits is two more writes: one that marks the object, and one that removes it.
fn finalization() -> History {
    let (create, get) = (Op::new(Verb::Create).with([Opt::Finalizer]), Op::new(Verb::Get));
    vec![
        create.by(0),
        create.by(1),
        Op::new(Verb::Delete).by(0),
        get.by(1),
        Op::new(Verb::MergePatch).with([Opt::Finalizer]).by(0),
        Op::new(Verb::Update).with([Opt::Precondition]).by(0),
        get.by(1),
    ]
}

fn namespace_life(first: usize, second: usize) -> History {
    let op = |verb| Op::new(verb).inside(Namespace::Scratch);
    vec![
        op(Verb::CreateNamespace).by(first),
        op(Verb::GetNamespace).by(second),
        op(Verb::Create).named('c').by(second),
        op(Verb::CreateNamespace).by(second),
        op(Verb::Create).by(second),
        op(Verb::Create).by(first),
        op(Verb::DeleteNamespace).by(first),
        op(Verb::Pause).by(first),
        op(Verb::GetNamespace).by(second),
        op(Verb::Create).named('b').by(second),
        op(Verb::List).by(second),
    ]
}

fn op(verbs: Vec<Verb>) -> impl Strategy<Value = Op> {
    let namespace = select(&[Namespace::First, Namespace::First, Namespace::Second][..]);
    let object =
        (namespace, select(&['a', 'a', 'b', 'c'][..]), select(&["red", "blue", "green"][..]));
    (select(verbs), object, vec(any::<Index>(), 0..=3), any::<bool>()).prop_map(
        |(verb, (namespace, name, colour), picks, across)| {
            let spans = matches!(verb, Verb::List | Verb::Watch);
            // Most options of a write only keep it from taking effect.
            let picks = picks.iter().take(if spans { 3 } else { picks.len() / 2 });
            let offered = verb.options();
            let mut options = Vec::from_iter(
                picks.filter(|_| !offered.is_empty()).map(|pick| *pick.get(offered)),
            );
            options.extend((spans && across).then_some(Opt::AllNamespaces));
            options.sort();
            options.dedup();
            Op { verb, namespace, name, colour, options }
        },
    )
}

pub(super) fn random() -> impl Strategy<Value = History> {
    let steps = |verbs, count| {
        // Often the other side does the very same next.
        vec((op(verbs), 0..2_usize, 0..8_u8), count).prop_map(|steps| {
            Vec::from_iter(steps.into_iter().flat_map(|(op, side, how)| match how {
                0..4 => vec![op.by(side)],
                4..7 => vec![op.by(side), op.by(1 - side)],
                _ => vec![Step { by: None, op }],
            }))
        })
    };
    let often = [Verb::Get, Verb::List, Verb::List, Verb::List, Verb::Create];
    let any = [&Verb::READS[..], &Verb::CHANGES, &often].concat();
    (steps(vec![Verb::Create], 3..=4), steps(any, 8..=12)).prop_map(|(first, then)| {
        let last = Op::new(Verb::List).with([Opt::AllNamespaces]);
        [first, then, vec![last.by(0), last.by(1)]].concat()
    })
}
