//! The start order of closures, work items, lanes and timers, against a model.

use std::collections::VecDeque;

use staticpool::backend::Stepped;
use staticpool::policy::DISCARD_OLDEST;
use staticpool::{Lane, Tracked, Unrun, Work, layer::Timers};

use crate::support::{EventLog, LayeredPool, MILLISECOND, leak_value};

const QUEUE: usize = 5;
const ITEM_COUNT: usize = 6;
const LANE_CAPACITY: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Closure(usize),
    Item(usize),
    Lane,
}

#[derive(Default)]
struct Model {
    runnable: VecDeque<Entry>,
    /// Each delayed item's deadline in milliseconds, in the order of submission.
    delayed: Vec<(u32, usize)>,
    lane_job_count: usize,
    now: u32,
}

impl Model {
    fn remove_entry(&mut self, entry: Entry) -> bool {
        let index = self.runnable.iter().position(|&other| other == entry);
        self.delayed
            .retain(|&(_, index)| Entry::Item(index) != entry);
        index.map(|index| self.runnable.remove(index)).is_some()
    }

    fn push_closure(&mut self, id: usize) {
        let is_closure = |entry: &&Entry| matches!(entry, Entry::Closure(_));
        if self.runnable.iter().filter(is_closure).count() == QUEUE {
            self.remove_entry(*self.runnable.iter().find(is_closure).unwrap());
        }
        self.runnable.push_back(Entry::Closure(id));
    }

    fn expire_timers(&mut self) {
        self.delayed.sort_by_key(|&(deadline, _)| deadline);
        let expired = self
            .delayed
            .extract_if(.., |&mut (deadline, _)| deadline <= self.now);
        self.runnable
            .extend(expired.map(|(_, index)| Entry::Item(index)));
    }

    fn run_next(&mut self) -> Option<Entry> {
        let entry = self.runnable.pop_front()?;
        if entry == Entry::Lane {
            self.lane_job_count -= 1;
            self.runnable
                .extend((self.lane_job_count > 0).then_some(Entry::Lane));
        }
        Some(entry)
    }
}

#[test]
fn jobs_start_in_fifo_order_under_removal_eviction_and_rescheduling() {
    for seed in 0..if cfg!(miri) { 2 } else { 2000 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let pool = leak_value(LayeredPool::<Stepped, 1, QUEUE, Timers<0>, DISCARD_OLDEST>::new());
        let run_log = leak_value(EventLog::new());
        let lane = leak_value(Lane::<(), LANE_CAPACITY>::new(pool, ()));
        let items: [_; ITEM_COUNT] = std::array::from_fn(|index| {
            leak_value(Work::with(pool, (run_log, index), |item| {
                item.data().0.push(Entry::Item(item.data().1))
            }))
        });
        let (mut model, mut expected) = (Model::default(), Vec::new());
        for id in 0..100 {
            let index = random.usize(..ITEM_COUNT);
            match random.u8(..13) {
                0..4 => {
                    let job = move |outcome: Result<(), Unrun>| {
                        _ = outcome.map(|()| run_log.push(Entry::Closure(id)))
                    };
                    pool.execute_task(Tracked { id, job }).unwrap();
                    model.push_closure(id);
                }
                4 | 5 => {
                    let id = id.saturating_sub(random.usize(..12));
                    assert_eq!(pool.remove(id), model.remove_entry(Entry::Closure(id)));
                }
                6 | 7 => {
                    items[index].submit().unwrap();
                    if !model.runnable.contains(&Entry::Item(index)) {
                        model.remove_entry(Entry::Item(index));
                        model.runnable.push_back(Entry::Item(index));
                    }
                }
                8 => {
                    items[index].cancel();
                    model.remove_entry(Entry::Item(index));
                }
                9 => {
                    let delay = random.u32(1..4);
                    items[index].reschedule(MILLISECOND * delay).unwrap();
                    model.remove_entry(Entry::Item(index));
                    model.delayed.push((model.now + delay, index));
                }
                10 => {
                    let is_accepted = lane.execute(move |()| run_log.push(Entry::Lane)).is_ok();
                    assert_eq!(is_accepted, model.lane_job_count < LANE_CAPACITY);
                    model
                        .runnable
                        .extend((model.lane_job_count == 0).then_some(Entry::Lane));
                    model.lane_job_count += usize::from(is_accepted);
                }
                _ => {
                    model.now += 1;
                    model.expire_timers();
                    expected.extend(model.run_next());
                    pool.advance(MILLISECOND);
                    pool.poll_one();
                }
            }
            let stats = pool.stats();
            let waiting_count = model.runnable.len() + model.delayed.len();
            assert_eq!(
                (stats.queued + stats.held, stats.completed),
                (waiting_count, expected.len()),
                "seed {seed}"
            );
        }
        expected.extend(std::iter::from_fn(|| model.run_next()));
        pool.poll();
        assert_eq!(run_log.get_entries(), expected, "seed {seed}");
    }
}
