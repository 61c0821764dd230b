//! Everything the sandbox's GitHub knows, as plain data.
//!
//! Things refer to each other by their index in [`World`]'s lists, which only grow. The serialized
//! form is the stored format, so a new member needs `#[serde(default)]`.

mod cards;
mod dump;
mod git;
mod issues;
mod log;
mod workflows;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use cards::FieldSpec;
pub use git::{Commit, EMPTY_TREE, NO_OID};
pub use log::{Actor, Change, Write};
pub use workflows::{Workflow, Workflows};

/// The login of the person whom actions and the built-in boards speak for.
pub const PERSON: &str = "maintainer";

/// The state of the embedded GitHub. The first project and repository are the main ones.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct World {
    /// How far the clock has been advanced.
    pub offset: SignedDuration,
    /// Owners that are not listed here are users.
    pub organizations: BTreeSet<String>,
    pub repos: Vec<Repo>,
    pub issues: Vec<Issue>,
    pub projects: Vec<Project>,
    pub fields: Vec<Field>,
    pub items: Vec<Item>,
    pub workflows: Workflows,
    /// The last number used in an option's or a comment's id.
    pub(super) serial: u32,
    /// The time of the request being served, in whole seconds.
    #[serde(skip)]
    pub now: Timestamp,
    /// Who is making the changes.
    #[serde(skip)]
    pub actor: Actor,
    /// How far `items` trails.
    #[serde(skip)]
    pub lag: SignedDuration,
    /// What the items changed within the last `lag` were before, oldest first.
    #[serde(skip)]
    pub history: VecDeque<Past>,
    /// Moves whenever a listing of items or issues may have changed.
    #[serde(skip)]
    pub revision: u64,
    /// Whether anything changed since the world was last saved.
    #[serde(skip)]
    pub unsaved: bool,
    /// Applied writes that the sandbox has not collected yet.
    #[serde(skip)]
    pub writes: Vec<Write>,
}

/// An item and its issue just before a change.
#[derive(Debug, Clone)]
pub struct Past {
    pub until: Timestamp,
    pub index: usize,
    pub item: Item,
    pub issue: Issue,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Repo {
    /// `owner/name`.
    pub name: String,
    pub labels: Vec<String>,
    /// Issues and pull requests by number.
    pub numbers: BTreeMap<u64, usize>,
    pub refs: BTreeMap<String, String>,
    pub commits: BTreeMap<String, Commit>,
    pub trees: BTreeSet<String>,
    /// The checks on the default branch.
    pub checks: Checks,
}

/// Check runs by name.
pub type Checks = BTreeMap<String, Check>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Success,
    Pending,
    Failure,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Issue,
    PullRequest,
    Draft,
    /// An issue that no token may see.
    Redacted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[default]
    Completed,
    NotPlanned,
    Duplicate,
    Reopened,
}

/// An issue, a pull request or a draft.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub kind: Kind,
    /// Means nothing for a draft, as does `number`.
    pub repo: usize,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub reason: Option<Reason>,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    pub comments: Vec<Comment>,
    pub blocked_by: Vec<usize>,
    pub blocking: Vec<usize>,
    pub parent: Option<usize>,
    pub sub_issues: Vec<usize>,
    /// The pull requests that close this issue, or the issues that this pull request closes.
    pub links: Vec<usize>,
    pub items: Vec<usize>,
    /// The values of issue fields.
    pub cells: BTreeMap<usize, Cell>,
    pub pull: Pull,
}

/// What only a pull request has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub draft: bool,
    pub merged: bool,
    /// When each commit was pushed; the last is the head.
    pub pushes: Vec<Timestamp>,
    pub checks: Checks,
    pub review: Option<Review>,
    pub mergeable: Mergeable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    Approved,
    ChangesRequested,
    #[serde(rename = "review_required")]
    Required,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mergeable {
    #[default]
    #[serde(rename = "mergeable")]
    Clean,
    Conflicting,
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comment {
    pub serial: u32,
    pub author: String,
    /// As GitHub spells it: `MEMBER`, `NONE`.
    pub association: String,
    pub body: String,
    pub created_at: Timestamp,
    /// Who last edited it, and when.
    pub edit: Option<(String, Timestamp)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Project {
    pub owner: String,
    pub number: u64,
    pub title: String,
    pub fields: Vec<usize>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataType {
    #[default]
    Text,
    Number,
    Date,
    SingleSelect,
    MultiSelect,
    Iteration,
    Title,
    Assignees,
    Labels,
    LinkedPullRequests,
    Milestone,
    Repository,
    Reviewers,
    ParentIssue,
    SubIssuesProgress,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Field {
    pub project: usize,
    pub name: String,
    pub data_type: DataType,
    /// Options, or iterations.
    pub choices: Vec<Choice>,
    /// Whether the values are stored on the issue.
    pub issue_field: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Choice {
    pub id: String,
    pub name: String,
    pub color: String,
    pub description: String,
    /// An iteration's first day and its length in days.
    pub period: Option<(Date, u32)>,
}

/// A card on a project.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub project: usize,
    pub issue: usize,
    /// The values that are set, by field.
    pub cells: BTreeMap<usize, Cell>,
    pub archived: bool,
    pub deleted: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cell {
    pub value: Value,
    /// Whoever set it first.
    pub creator: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Text(String),
    Number(f64),
    Date(Date),
    /// The ids of the chosen options, or of the iteration.
    Choices(Vec<String>),
}

/// Why GitHub would not do something: a GraphQL error's `type`, empty if it has none, and its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub kind: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// `what` continues "Could not resolve to".
    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new("NOT_FOUND", format!("Could not resolve to {what}"))
    }

    /// What GitHub says both of its own faults and of a lost compare-and-swap.
    pub fn untyped(now: Timestamp) -> Self {
        let message = format!(
            "Something went wrong while executing your query on {now}. \
             Please include `5A4D:B0C5:{:X}` when reporting this issue.",
            now.as_second()
        );
        Self::new("", message)
    }
}

impl World {
    /// A world with nothing in it, at the time `now`.
    pub fn blank(now: Timestamp) -> Self {
        let mut world = Self::default();
        world.tick(now);
        world
    }

    /// Moves to the time `now`: runs the workflows that are due, and lets the index catch up.
    pub fn tick(&mut self, now: Timestamp) {
        self.now = Timestamp::from_second(now.as_second()).unwrap_or(now);
        self.run_workflows();
        while self.history.front().is_some_and(|past| past.until <= self.now) {
            self.history.pop_front();
            self.revision += 1;
        }
    }

    /// Does `change` as if it were the time `then`.
    pub fn at<T>(&mut self, then: Timestamp, change: impl FnOnce(&mut Self) -> T) -> T {
        let now = std::mem::replace(&mut self.now, then);
        let result = change(self);
        self.now = now;
        result
    }

    /// The time `span` before now.
    pub fn ago(&self, span: SignedDuration) -> Timestamp {
        self.now.checked_sub(span).unwrap_or(self.now)
    }

    /// The date, in UTC.
    pub fn today(&self) -> Date {
        day(self.now)
    }

    pub fn find_repo(&self, name: &str) -> Option<usize> {
        self.repos.iter().position(|repo| repo.name.eq_ignore_ascii_case(name))
    }

    pub fn find_project(&self, owner: &str, number: u64) -> Option<usize> {
        let named = |p: &Project| p.number == number && p.owner.eq_ignore_ascii_case(owner);
        self.projects.iter().position(named)
    }

    /// The first of a project's fields with exactly this name.
    pub fn find_field(&self, project: usize, name: &str) -> Option<usize> {
        self.projects[project].fields.iter().copied().find(|&f| self.fields[f].name == name)
    }

    /// An issue's card on a project.
    pub fn find_item(&self, project: usize, issue: usize) -> Option<usize> {
        self.issues[issue].items.iter().copied().find(|&i| self.items[i].project == project)
    }

    /// `owner/name#number`.
    pub fn reference(&self, issue: usize) -> String {
        let issue = &self.issues[issue];
        match issue.kind {
            Kind::Draft => format!("draft {}", issue.title),
            _ => format!("{}#{}", self.repos[issue.repo].name, issue.number),
        }
    }

    /// Whether it has a main project and repository, and every index in it is in range.
    pub fn is_whole(&self) -> bool {
        let (issues, fields, items) = (self.issues.len(), self.fields.len(), self.items.len());
        let whole_issue = |issue: &Issue| {
            let related = [&issue.blocked_by, &issue.blocking, &issue.sub_issues, &issue.links];
            issue.repo < self.repos.len()
                && related.into_iter().flatten().chain(&issue.parent).all(|&other| other < issues)
                && issue.items.iter().all(|&item| item < items)
                && issue.cells.keys().all(|&field| field < fields)
        };
        !self.projects.is_empty()
            && !self.repos.is_empty()
            && self.repos.iter().flat_map(|repo| repo.numbers.values()).all(|&i| i < issues)
            && self.projects.iter().flat_map(|project| &project.fields).all(|&f| f < fields)
            && self.fields.iter().all(|field| field.project < self.projects.len())
            && self
                .items
                .iter()
                .all(|item| item.project < self.projects.len() && item.issue < issues)
            && self.issues.iter().all(whole_issue)
            && self.workflows.pending.iter().all(|&(_, _, item)| item < items)
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn changed(&mut self) {
        self.revision += 1;
        self.unsaved = true;
    }
}

impl Repo {
    pub fn owner(&self) -> &str {
        self.name.split_once('/').map_or("", |(owner, _)| owner)
    }
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    /// As GitHub spells it.
    pub fn state(&self) -> &'static str {
        match (self.is_open(), self.pull.merged) {
            (true, _) => "OPEN",
            (false, true) => "MERGED",
            (false, false) => "CLOSED",
        }
    }
}

/// The UTC date of a moment.
pub fn day(time: Timestamp) -> Date {
    jiff::tz::Offset::UTC.to_datetime(time).date()
}

/// A variant's name as a GraphQL enum value.
pub fn shout(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_ascii_uppercase()
}
