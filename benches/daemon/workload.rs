//! Seeded percepts of about 600 bytes: 80% reinforce a goal, 8% create one, 7% complete one and 5%
//! only observe. A fifth of the goals are the agent's own.

use bytes::Bytes;
use serde_json::json;

const VERBS: &str = "Book Call Check Clean Draft Email Find Fix Order Organise Paint Pay Plan Practise \
    Prepare Read Renew Repair Review Schedule Sell Send Sort Study Update Visit Water Write";
const KINDS: &str = "annual autumn blue broken early family final garden kitchen late local monthly new \
    office old overdue school shared small spare spring summer team travel weekly winter";
const THINGS: &str = "appointment balcony bicycle boiler budget camera certificate contract curtains essay \
    fence flights guitar insurance invoices laptop lecture letters licence manuscript notes passport \
    photos piano playlist portfolio presentation printer receipts recipe report roof shelves speech \
    subscription tent tickets timetable website windows";
const PLACES: &str = "Accra Bergen Cairo Delhi Essen Faro Genoa Hanoi Izmir Jaipur Kyoto Lima Malmö Nantes \
    Oslo Porto Quito Riga Seoul Tunis Utrecht Vienna Warsaw Xiamen York Zagreb";
const TAGS: &str = "home work study travel family money errands garden music writing";

#[derive(Clone)]
pub struct Percept {
    pub user: String,
    pub id: String,
    pub title: String,
    pub completes: bool,
    pub body: Bytes,
}

#[derive(Clone)]
struct Wish {
    title: String,
    horizon: &'static str,
    percept_type: &'static str,
}

pub struct Workload {
    random: fastrand::Rng,
    words: [Vec<&'static str>; 5],
    /// Each user's open goals.
    users: Vec<Vec<Wish>>,
    made: u64,
    /// A user with this many open goals completes one in place of creating another.
    pub most_goals: usize,
}

impl Workload {
    pub fn new(seed: u64, users: usize) -> Self {
        let words = [VERBS, KINDS, THINGS, PLACES, TAGS].map(|words| words.split_whitespace().collect());
        Self {
            random: fastrand::Rng::with_seed(seed),
            words,
            users: vec![Vec::new(); users],
            made: 0,
            most_goals: usize::MAX,
        }
    }

    /// The percepts that give each user this many goals. Only a user with few has the agent's too,
    /// since the daemon keeps no more than a hundred of those waiting.
    pub fn seed_goals(&mut self, each: usize) -> impl Iterator<Item = Percept> {
        (0..self.users.len() * each).map(move |n| self.create(n / each))
    }

    pub fn take(&mut self, count: usize) -> Vec<Percept> {
        (0..count).map(|_| self.next()).collect()
    }

    fn next(&mut self) -> Percept {
        let user = self.random.usize(..self.users.len());
        let goal = self.random.usize(..self.users[user].len().max(1));
        match self.random.u8(..100) {
            _ if self.users[user].is_empty() => self.create(user),
            0..80 => {
                let mut wish = self.users[user][goal].clone();
                if self.random.u8(..4) == 0 {
                    wish.title = format!("help the user {}.", wish.title.to_lowercase());
                }
                self.percept(user, Some(&wish), false)
            }
            80..88 if self.users[user].len() >= self.most_goals => self.complete(user, goal),
            // A user who is alone would otherwise gather thousands of goals over a run.
            80..88 if self.users.len() > 1 || self.users[user].len() % 20 < 12 => self.create(user),
            80..95 => self.complete(user, goal),
            _ => self.percept(user, None, false),
        }
    }

    fn complete(&mut self, user: usize, goal: usize) -> Percept {
        let wish = Wish { percept_type: "UserIntentEvent", ..self.users[user].swap_remove(goal) };
        self.percept(user, Some(&wish), true)
    }

    fn word(&mut self, list: usize) -> &'static str {
        self.words[list][self.random.usize(..self.words[list].len())]
    }

    fn create(&mut self, user: usize) -> Percept {
        let title = loop {
            let title = format!("{} the {} {} in {}", self.word(0), self.word(1), self.word(2), self.word(3));
            if self.users[user].iter().all(|wish| wish.title != title) {
                break title;
            }
        };
        let is_agents = self.users[user].len() < 50 && self.random.u8(..5) == 0;
        let wish = Wish {
            title,
            horizon: ["task", "task", "task", "task", "task", "task", "task", "project", "project", "theme"]
                [self.random.usize(..10)],
            percept_type: if is_agents { "CuriositySignalEvent" } else { "UserIntentEvent" },
        };
        self.users[user].push(wish.clone());
        self.percept(user, Some(&wish), false)
    }

    fn percept(&mut self, user: usize, wish: Option<&Wish>, completes: bool) -> Percept {
        self.made += 1;
        let id = uuid::Uuid::from_u128(self.random.u128(..)).to_string();
        let about = format!("{} {} in {}", self.word(1), self.word(2), self.word(3));
        let body = json!({
            "percept_id": id,
            "percept_type": wish.map_or("StateChangeEvent", |wish| wish.percept_type),
            "source_component": "conversation_engine",
            "summary_text": format!("While chatting this morning they brought up something about the {about}."),
            "actors": ["user", "agent"],
            "topic_tags": [self.word(4), self.word(4)],
            "salience_score": f64::from(self.random.u8(30..=90)) / 100.0,
            "urgency_score": (["low", "medium", "medium-high"][self.random.usize(..3)]),
            "confidence_score": 0.9,
            "raw_observation_ids": [format!("obs_{}", self.made)],
            "interpretation_chain": ["transcript", "intent_classifier"],
            "candidate_goal_summaries": wish.map(|wish| [&wish.title]),
            "candidate_goal_horizon": wish.map(|wish| wish.horizon),
            "goal_action": completes.then_some("complete"),
            "metadata": {"conversation": self.made / 40},
        });
        let title = wish.map_or(about, |wish| wish.title.clone());
        Percept { user: format!("u_{user}"), id, title, completes, body: body.to_string().into() }
    }
}
