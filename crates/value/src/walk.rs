//! Operations that reach into a value.

use crate::{Data, Marks, Path, Step, Value};

impl Value {
    /// The child that `step` names. Attribute and key steps are interchangeable.
    pub fn child(&self, step: &Step) -> Option<&Value> {
        match (step, self.data()) {
            (Step::Attr(name) | Step::Key(name), _) => self.get(name),
            (Step::Index(index), Data::List(seq) | Data::Tuple(seq)) => seq.get(*index),
            (Step::Index(_), _) => None,
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Value> {
        path.0.iter().try_fold(self, Self::child)
    }

    /// Rebuilds a container from its changed children, and keeps its marks. Set elements get no step.
    /// In a list, set or map, `change` must keep each element's type.
    #[must_use]
    pub fn map_children(&self, mut change: impl FnMut(Option<Step>, &Value) -> Value) -> Value {
        let (items, entries) = (self.items().unwrap_or_default(), self.entries().unwrap_or_default());
        let children: Vec<Value> = match self.data() {
            Data::List(_) | Data::Tuple(_) => {
                items.iter().enumerate().map(|(index, item)| change(Some(Step::Index(index)), item)).collect()
            }
            Data::Set(_) => items.iter().map(|item| change(None, item)).collect(),
            Data::Map(_) => {
                entries.iter().map(|(key, item)| change(Some(Step::Key(key.clone())), item)).collect()
            }
            _ => entries.iter().map(|(key, item)| change(Some(Step::Attr(key.clone())), item)).collect(),
        };
        // What has not changed stays shared, and a set needs no new sort.
        let own = items.iter().chain(entries.iter().map(|(_, item)| item));
        if own.zip(&children).all(|(old, new)| old.is_clone_of(new)) {
            self.clone()
        } else {
            self.with_children(children)
        }
    }

    /// Drops the marks at every depth.
    #[must_use]
    pub fn unmarked_deep(&self) -> Value {
        if self.inner_marks().is_empty() {
            return self.unmarked();
        }
        self.map_children(|_, child| child.unmarked_deep()).unmarked()
    }

    /// Every place that bears one of `marks`, outer ones first.
    pub fn marked_paths(&self, marks: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        self.collect_marked(marks, &mut Path::default(), &mut found);
        found
    }

    fn collect_marked(&self, marks: Marks, here: &mut Path, found: &mut Vec<Path>) {
        if self.marks().intersects(marks) {
            found.push(here.clone());
        }
        if !self.inner_marks().intersects(marks) {
            return;
        }
        let mut visit = |step: Step, child: &Value| {
            here.0.push(step);
            child.collect_marked(marks, here, found);
            here.0.pop();
        };
        match self.data() {
            Data::List(seq) | Data::Tuple(seq) => {
                seq.iter().enumerate().for_each(|(index, item)| visit(Step::Index(index), item));
            }
            Data::Map(dict) => dict.iter().for_each(|(key, item)| visit(Step::Key(key.clone()), item)),
            Data::Object(dict) => dict.iter().for_each(|(key, item)| visit(Step::Attr(key.clone()), item)),
            _ => {}
        }
    }

    /// Adds `marks` at each of `paths`. A path that leads nowhere is passed over.
    #[must_use]
    pub fn marked_at(&self, paths: &[Path], marks: Marks) -> Value {
        let mut paths: Vec<&[Step]> = paths.iter().map(|path| path.0.as_slice()).collect();
        paths.sort_by(|a, b| a.iter().map(step_key).cmp(b.iter().map(step_key)));
        self.marked_at_sorted(&paths, marks)
    }

    fn marked_at_sorted(&self, paths: &[&[Step]], marks: Marks) -> Value {
        let (own, inner) = paths.split_at(paths.partition_point(|path| path.is_empty()));
        let own = if own.is_empty() { Marks::NONE } else { marks };
        if inner.is_empty() {
            return self.clone().marked(own);
        }
        let rebuilt = self.map_children(|step, child| {
            let Some(step) = step else { return child.clone() };
            let from = inner.partition_point(|path| step_key(&path[0]) < step_key(&step));
            let matching = inner[from..].iter().take_while(|path| step_key(&path[0]) == step_key(&step));
            child.marked_at_sorted(&matching.map(|path| &path[1..]).collect::<Vec<_>>(), marks)
        });
        rebuilt.marked(own)
    }

    /// Replaces each unknown, at any depth, with a null of its type.
    #[must_use]
    pub fn unknown_as_null(&self) -> Value {
        match self.data() {
            Data::Unknown(unknown) => Value::null(unknown.ty.clone()).marked(self.marks()),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.map_children(|_, child| child.unknown_as_null()),
        }
    }
}

/// Orders steps so that an attribute and a key of one name are equal.
fn step_key(step: &Step) -> Result<&str, usize> {
    match step {
        Step::Attr(name) | Step::Key(name) => Ok(name),
        Step::Index(index) => Err(*index),
    }
}
