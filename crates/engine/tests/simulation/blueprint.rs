//! The user's intent: a random graph of blocks, the edits to it, and the objects that it stands for.

use std::collections::{BTreeMap, BTreeSet};

use trueform_address::ProviderAddress;

use crate::cloud::{ANONYMOUS, Settings, TYPES};
use crate::dice::Dice;
use crate::provider::width;

const MAX_BLOCKS: usize = 6;

/// A block refers only to lower numbers, so there is no cycle.
pub type Number = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    Once,
    Count(usize),
    /// A bit for each of the keys `k0` to `k2`.
    ForEach(usize),
    /// By the `width` of another block, which is unknown until that exists.
    CountOf(Number),
    ForEachOf(Number),
}

/// Of the provider. Both lead to the same target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Configuration {
    Default,
    /// Its login may come from a block, and is then unknown while that is created or replaced.
    Aliased,
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub to: Number,
    pub is_parent: bool,
    pub through_data: bool,
    /// To one instance, where its key is sure to exist.
    pub picks_first: bool,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub number: Number,
    /// Each rename raises it.
    pub version: usize,
    pub type_name: &'static str,
    /// A call of a module with the resource `main`, and a `part` that depends on it.
    pub is_module: bool,
    pub configuration: Configuration,
    pub repeat: Repeat,
    pub links: Vec<Link>,
    pub size: usize,
    pub revision: usize,
    pub creates_first: bool,
    /// Each replacement gets a new name, made from its revision and its parents' ids.
    pub name_varies: bool,
}

#[derive(Default)]
pub struct Blueprint {
    /// The blocks that had `count` when they were last looked at, and those that have ever gained or lost it.
    counted: BTreeMap<Number, bool>,
    recounted: BTreeSet<Number>,
    pub blocks: BTreeMap<Number, Block>,
    /// From and to.
    pub moves: Vec<(String, String)>,
    /// Address and id.
    pub imports: Vec<(String, String)>,
    /// The block whose id is the login of the aliased configuration.
    pub login_from: Option<Number>,
    used: Vec<Number>,
}

impl Configuration {
    pub const ALL: [Self; 2] = [Self::Default, Self::Aliased];

    pub fn of(provider: &ProviderAddress) -> Self {
        if provider.alias.is_some() { Self::Aliased } else { Self::Default }
    }
}

impl Block {
    pub fn label(&self) -> String {
        format!("b{}_v{}", self.number, self.version)
    }

    pub fn address(&self) -> String {
        format!("{}.{}", if self.is_module { "module" } else { self.type_name }, self.label())
    }

    pub fn counted_by(&self) -> Option<Number> {
        match self.repeat {
            Repeat::CountOf(source) | Repeat::ForEachOf(source) => Some(source),
            _ => None,
        }
    }

    pub fn is_picked_by(&self, link: &Link) -> bool {
        link.picks_first && matches!(self.repeat, Repeat::Count(1..) | Repeat::CountOf(_))
    }
}

/// An address without what a `moved` block or an added `count` changes.
pub fn lasting(address: &str) -> String {
    let (before, after) = address.split_once("_v").expect("a label");
    format!("{before}{}", after.trim_start_matches(|c: char| c.is_ascii_digit())).replace("[0]", "")
}

impl Blueprint {
    pub fn add(&mut self, dice: &mut Dice) -> &'static str {
        let free: Vec<Number> = (0..100).filter(|number| !self.used.contains(number)).collect();
        let number = dice.pick(&free).expect("a free number");
        self.used.push(number);
        let is_module = dice.percent(15);
        let block = Block {
            number,
            version: 0,
            type_name: TYPES[dice.below(TYPES.len())],
            is_module,
            configuration: self.random_configuration(number, is_module, dice),
            repeat: self.random_repeat(number, dice),
            links: self.random_links(number, dice),
            size: 0,
            revision: dice.below(2),
            creates_first: dice.percent(15),
            name_varies: dice.percent(20),
        };
        self.blocks.insert(number, block);
        self.repair();
        "edit: add"
    }

    pub fn populate(&mut self, dice: &mut Dice) {
        for _ in 0..2 + dice.below(3) {
            self.add(dice);
        }
        for number in Vec::from_iter(self.blocks.keys().copied()) {
            let (links, repeat) = (self.random_links(number, dice), self.random_repeat(number, dice));
            self.blocks.entry(number).and_modify(|block| (block.links, block.repeat) = (links, repeat));
        }
        let single = self.blocks.values().find(|block| block.repeat == Repeat::Once);
        self.login_from = single.map(|block| block.number).filter(|_| dice.percent(35));
        for mut block in Vec::from_iter(self.blocks.values().cloned()) {
            block.configuration = self.random_configuration(block.number, block.is_module, dice);
            self.blocks.insert(block.number, block);
        }
        self.repair();
        self.recounted.clear();
    }

    /// A `moved` block rules out the move that `count` implies, so the user does not count on both for one block.
    fn note_counts(&mut self) {
        for block in self.blocks.values_mut() {
            let is_counted = matches!(block.repeat, Repeat::Count(_) | Repeat::CountOf(_));
            if self.counted.insert(block.number, is_counted).is_some_and(|was| was != is_counted) {
                self.recounted.insert(block.number);
                block.version += usize::from(self.moves.iter().any(|(_, to)| *to == block.address()));
            }
        }
    }

    /// Makes one random edit, and names its kind.
    pub fn edit(&mut self, dice: &mut Dice) -> &'static str {
        let Some(mut block) = dice.pick(&Vec::from_iter(self.blocks.values())).cloned() else {
            return self.add(dice);
        };
        let kind = match dice.below(12) {
            0 | 1 if self.blocks.len() < MAX_BLOCKS => return self.add(dice),
            0..=2 => {
                self.blocks.remove(&block.number);
                self.repair();
                return "edit: remove";
            }
            kind @ (3 | 4) if kind == 3 || self.recounted.contains(&block.number) => {
                block.version += 1;
                "edit: rename"
            }
            4 => {
                let from = block.address();
                block.version += 1;
                self.moves.push((from, block.address()));
                "edit: rename with a moved block"
            }
            5 | 6 => {
                block.size += 1;
                "edit: update"
            }
            7 | 8 => {
                block.revision += 1;
                "edit: replace"
            }
            9 if dice.percent(50) => {
                block.creates_first ^= true;
                "edit: create_before_destroy"
            }
            9 | 10 => {
                block.links = self.random_links(block.number, dice);
                // Or a name could come back while a deposed object still has it.
                block.revision += 2 * usize::from(block.name_varies);
                "edit: dependencies"
            }
            _ => {
                block.repeat = self.random_repeat(block.number, dice);
                "edit: instances"
            }
        };
        self.blocks.insert(block.number, block);
        self.repair();
        kind
    }

    fn random_configuration(&self, number: Number, is_module: bool, dice: &mut Dice) -> Configuration {
        let may_wait = !is_module && self.login_from.is_some_and(|source| source < number);
        if may_wait && dice.percent(60) { Configuration::Aliased } else { Configuration::Default }
    }

    fn random_links(&self, number: Number, dice: &mut Dice) -> Vec<Link> {
        let link = |(&to, _)| {
            dice.percent(55).then(|| Link {
                to,
                is_parent: dice.percent(70),
                through_data: dice.percent(20),
                picks_first: dice.percent(30),
            })
        };
        self.blocks.range(..number).filter_map(link).collect()
    }

    fn random_repeat(&self, number: Number, dice: &mut Dice) -> Repeat {
        let single = self.blocks.range(..number).filter(|(_, block)| block.repeat == Repeat::Once);
        match (dice.below(10), dice.pick(&Vec::from_iter(single.map(|(number, _)| *number)))) {
            (0, _) => Repeat::Count(dice.below(3)),
            (1, _) => Repeat::ForEach(dice.below(7)),
            (2 | 3, Some(source)) => Repeat::CountOf(source),
            (4, Some(source)) => Repeat::ForEachOf(source),
            _ => Repeat::Once,
        }
    }

    /// Does what a user must after an edit: drops dangling references, and lets names vary wherever
    /// `create_before_destroy` reaches.
    pub fn repair(&mut self) {
        let repeats: BTreeMap<_, _> = self.blocks.values().map(|it| (it.number, it.repeat)).collect();
        self.login_from = self.login_from.filter(|source| repeats.get(source) == Some(&Repeat::Once));
        let mut reached = Vec::new();
        for block in self.blocks.values_mut().rev() {
            block.links.retain(|link| repeats.contains_key(&link.to));
            if block.counted_by().is_some_and(|source| repeats.get(&source) != Some(&Repeat::Once)) {
                block.repeat = Repeat::Count(1);
            }
            if block.creates_first || reached.contains(&block.number) {
                block.name_varies = true;
                reached.extend(block.links.iter().map(|link| link.to).chain(block.counted_by()));
                reached.extend(self.login_from.filter(|_| block.configuration == Configuration::Aliased));
            }
        }
        self.note_counts();
    }

    fn keys(&self, block: &Block) -> Vec<String> {
        let width_of = |source| width(&self.blocks[&source].revision.to_string());
        let (index, name) = (|n: usize| n.to_string(), |n: usize| format!("k{n}"));
        match block.repeat {
            Repeat::Once => vec![index(0)],
            Repeat::Count(count) => (0..count).map(index).collect(),
            Repeat::CountOf(source) => (0..width_of(source)).map(index).collect(),
            Repeat::ForEach(bits) => (0..3).filter(|bit| bits >> bit & 1 == 1).map(name).collect(),
            Repeat::ForEachOf(source) => (0..width_of(source)).map(name).collect(),
        }
    }

    /// For each instance whose name is known beforehand, its type, and a stranger's object of that name.
    pub fn foreseeable(&self) -> Vec<(&'static str, Settings)> {
        let mut found = Vec::new();
        for block in self.blocks.values().filter(|block| block.type_name != ANONYMOUS) {
            let suffix = match block.name_varies {
                true if block.links.iter().any(|link| link.is_parent) => continue,
                true => format!("-{}-", block.revision),
                false => String::new(),
            };
            found.extend(self.keys(block).iter().map(|key| {
                let settings = Settings {
                    purpose: "a stranger's".to_owned(),
                    name: Some(format!("n{}-{key}{suffix}", block.number)),
                    size: "0".to_owned(),
                    revision: block.revision.to_string(),
                    parents: Vec::new(),
                    peers: Vec::new(),
                };
                (block.type_name, settings)
            }));
        }
        found
    }

    /// The objects that it declares, without names, and with purposes in place of ids.
    pub fn declared(&self) -> Vec<Settings> {
        let purposes = |block: &Block| {
            Vec::from_iter(self.keys(block).iter().map(|key| format!("{}/{key}", block.label())))
        };
        let linked = |link: &Link| {
            let to = &self.blocks[&link.to];
            purposes(to).into_iter().take(if to.is_picked_by(link) { 1 } else { usize::MAX })
        };
        let mut declared = Vec::new();
        for block in self.blocks.values() {
            let links = |is_parent| {
                Vec::from_iter(block.links.iter().filter(|it| it.is_parent == is_parent).flat_map(linked))
            };
            for purpose in purposes(block) {
                let (size, revision) = (block.size.to_string(), block.revision.to_string());
                let main = Settings {
                    purpose,
                    name: None,
                    size,
                    revision,
                    parents: links(true),
                    peers: links(false),
                };
                declared.extend(block.is_module.then(|| Settings {
                    purpose: format!("{}/part", main.purpose),
                    parents: vec![main.purpose.clone()],
                    peers: Vec::new(),
                    ..main.clone()
                }));
                declared.push(main);
            }
        }
        declared
    }
}
