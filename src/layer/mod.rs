//! Layers control when jobs start, and time them. Name one as a pool's last parameter, or several
//! in a tuple.
//!
//! | Layer | Gives |
//! |---|---|
//! | [`Urgent`] | [`execute_urgent`](crate::Executor::execute_urgent) |
//! | [`Timers`] | [`execute_after`](crate::Executor::execute_after), and [`Work`](crate::Work) items |
//! | [`RateLimit`], [`AdjustableRateLimit`] | A limit on how often jobs start |
//! | [`Reservations`] | [`reserve`](crate::Executor::reserve) and [`execute_batch`](crate::Executor::execute_batch) |
//! | [`Monitor`] | [`activity`](crate::Executor::activity), [`supervise`](crate::Executor::supervise) and [`timing`](crate::Executor::timing) |
//!
//! ```
//! use staticpool::layer::{Reservations, Urgent};
//! use staticpool::{DefaultConfig, NoForks, Pool, backend::Polled, policy::ABORT};
//!
//! type Layers = (Urgent<2>, Reservations);
//! static POOL: Pool<Polled, 1, 4, ABORT, DefaultConfig, 3, NoForks, Layers> = Pool::new();
//!
//! let _all = POOL.reserve(4).unwrap();
//! assert!(POOL.execute(|| ()).is_err() && POOL.execute_urgent(|| ()).is_ok());
//! ```
//!
//! Each has fixed storage in the pool, and rejects a job when that is full, whatever the policy. A
//! pool pays nothing for a layer that it does not name.

pub(crate) mod forks;
pub(crate) mod monitor;
pub(crate) mod rate;
pub(crate) mod timers;
pub(crate) mod urgent;

pub use monitor::Monitor;
pub use rate::{AdjustableRateLimit, RateLimit};
pub use timers::Timers;
pub use urgent::Urgent;

use crate::util::storage::{Absent, Capacity, Count};
pub(crate) use sealed::LayerStorage;

/// `()`, one of this module's layers, or a tuple of up to six.
pub trait Layer: LayerStorage {}

impl<L: LayerStorage> Layer for L {}

mod sealed {
    use super::{Capacity, rate::TokenBuckets};

    /// The capacities of the scheduler's optional parts.
    pub trait LayerStorage: 'static {
        /// Evaluating it reports a layer's invalid parameters.
        const CHECK: () = ();
        const RUN_LIMIT_MILLIS: u64 = u64::MAX;

        type Urgent: Capacity;
        type Timers: Capacity;
        type Reservations: Capacity;
        type Monitor: Capacity;
        type RateLimit: TokenBuckets;
    }
}

impl LayerStorage for () {
    type Urgent = Absent;
    type Timers = Absent;
    type Reservations = Absent;
    type Monitor = Absent;
    type RateLimit = Absent;
}

/// Lets submitters [`reserve`](crate::Executor::reserve) queue slots, and submit
/// [batches](crate::Executor::execute_batch).
#[derive(Debug)]
pub struct Reservations;

impl LayerStorage for Reservations {
    type Urgent = Absent;
    type Timers = Absent;
    type Reservations = Count<1>;
    type Monitor = Absent;
    type RateLimit = Absent;
}

/// A tuple is the pair of its first layer and a tuple of the others.
macro_rules! impl_layer_tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl_layer_tuples!($($rest)+);
        impl_layer_tuples!(@tuple ($first, $($rest),+), $first, ($($rest),+), $($rest)+);
    };
    (@tuple $tuple:ty, $first:ident, $others:ty, $($rest:ident)+) => {
        #[allow(unused_parens)]
        impl<$first: LayerStorage, $($rest: LayerStorage),+> LayerStorage for $tuple {
            const CHECK: () = {
                let ((), ()) = ($first::CHECK, <$others>::CHECK);
                assert!(
                    !($first::Urgent::IS_PRESENT && <$others as LayerStorage>::Urgent::IS_PRESENT
                        || $first::Timers::IS_PRESENT && <$others as LayerStorage>::Timers::IS_PRESENT),
                    "a pool has `Urgent` or `Timers` twice: keep one, and raise its capacity"
                );
            };
            const RUN_LIMIT_MILLIS: u64 = {
                let (first, others) = ($first::RUN_LIMIT_MILLIS, <$others>::RUN_LIMIT_MILLIS);
                if first < others { first } else { others }
            };

            type Urgent = Or<$first::Urgent, <$others as LayerStorage>::Urgent>;
            type Timers = Or<$first::Timers, <$others as LayerStorage>::Timers>;
            type Reservations = Or<$first::Reservations, <$others as LayerStorage>::Reservations>;
            type Monitor = Or<$first::Monitor, <$others as LayerStorage>::Monitor>;
            type RateLimit = ($first::RateLimit, <$others as LayerStorage>::RateLimit);
        }
    };
}

type Or<First, Second> = <First as Capacity>::Or<Second>;

impl_layer_tuples!(A B C D E F);
