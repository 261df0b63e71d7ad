//! The `pool!` macro, and the items that it expands to.

use core::{marker::PhantomData, time::Duration};

use crate::config::Config;
use crate::error::{Admission, Rejected};
use crate::event::Event;
use crate::failure::Failure;
use crate::job::Task;
use crate::policy::{ABORT, FullPool};

/// Declares a `static` [`Pool`](crate::Pool) from named settings, in any order.
///
/// ```
/// use core::time::Duration;
/// use staticpool::{backend::Polled, pool};
///
/// pool! {
///     /// Filters the samples.
///     pub static SENSORS: Polled { name: "sensors", queue: 16, policy: DISCARD_OLDEST, urgent: 2 }
/// }
///
/// SENSORS.execute_urgent(|| ()).unwrap();
/// assert_eq!(SENSORS.poll(), 1);
/// ```
///
/// | Setting | Value | Default |
/// |---|---|---|
/// | `workers` | `WORKERS` | 1 |
/// | `queue` | `QUEUE` | 8 |
/// | `policy` | A [policy](crate::policy), which needs no import | `ABORT` |
/// | `words` | `WORDS` | 3 |
/// | `config` | A [`Config`], for hooks and every item that is not set here | `DefaultConfig` |
/// | `name`, `core`, `keep_alive` | [`Config::NAME`], [`Config::CORE`], [`Config::KEEP_ALIVE`] | Those of `config` |
/// | `priority`, `stack_size` | The number in [`Config::PRIORITY`], [`Config::STACK_SIZE`] | Those of `config` |
/// | `affinity` | `Config::AFFINITY`, with the feature `freertos-smp` | That of `config` |
/// | `forks` | The `N` of [`Forks`](crate::Forks) | No forks |
/// | `urgent`, `timers` | The `N` of that [layer](crate::layer) | No layer |
/// | `rate_limit`, `adjustable_rate_limit` | `(STARTS, MILLIS)` or `(STARTS, MILLIS, BURST)` | No layer |
/// | `monitor` | `LIMIT_MILLIS`, or `u64::MAX` for no limit | No layer |
/// | `reservations` | `true` | No layer |
///
/// An unknown or repeated setting is a compile error. The macro also declares a type with the pool's
/// name, which holds the settings.
#[macro_export]
macro_rules! pool {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $backend:ty { $($settings:tt)* } $(;)?) => {
        $crate::pool! {
            @parse [$(#[$attribute])* $visibility, $name, $backend]
            [$crate::DefaultConfig] [$crate::NoForks] [()] [] $($settings)*,
        }
    };

    // The state is the declaration, the config, the forks, the layers and the constants so far.
    (@parse $head:tt $config:tt $forks:tt $layers:tt [$($items:tt)*] config: $value:ty, $($rest:tt)*) => {
        $crate::pool!(@parse $head [$value] $forks $layers [$($items)* const config: () = ();] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt [$($items:tt)*] forks: $value:expr, $($rest:tt)*) => {
        $crate::pool!(@parse $head $config [$crate::Forks<{ $value }>] $layers [$($items)* const forks: () = ();] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt urgent: $value:expr, $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items urgent [Urgent<{ $value }>] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt timers: $value:expr, $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items timers [Timers<{ $value }>] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt monitor: $value:expr, $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items monitor [Monitor<{ $value }>] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt reservations: true, $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items reservations [Reservations] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt rate_limit: ($($value:expr),+), $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items rate_limit [RateLimit<$({ $value }),+>] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt $items:tt adjustable_rate_limit: ($($value:expr),+), $($rest:tt)*) => {
        $crate::pool!(@layer $head $config $forks $layers $items adjustable_rate_limit [AdjustableRateLimit<$({ $value }),+>] $($rest)*);
    };
    (@parse $head:tt $config:tt $forks:tt $layers:tt [$($items:tt)*] $key:ident: $value:expr, $($rest:tt)*) => {
        $crate::pool!(@parse $head $config $forks $layers [$($items)* $crate::pool!(@constant $key $value);] $($rest)*);
    };
    (@parse [$(#[$attribute:meta])* $visibility:vis, $name:ident, $backend:ty] [$config:ty] [$forks:ty] [$layers:ty] [$($items:tt)*] $(,)?) => {
        #[doc(hidden)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        $visibility struct $name {}

        #[allow(non_upper_case_globals)]
        impl $crate::__named::NamedSettings for $name {
            type Config = $config;
            $($items)*
        }

        $(#[$attribute])*
        $visibility static $name: $crate::Pool<
            $backend,
            { <$name as $crate::__named::NamedSettings>::workers },
            { <$name as $crate::__named::NamedSettings>::queue },
            { <$name as $crate::__named::NamedSettings>::policy },
            $crate::__named::NamedConfig<$name>,
            { <$name as $crate::__named::NamedSettings>::words },
            $forks,
            $layers,
        > = $crate::Pool::new();
    };

    (@layer $head:tt $config:tt $forks:tt [$layers:ty] [$($items:tt)*] $key:ident [$($layer:tt)*] $($rest:tt)*) => {
        $crate::pool!(@parse $head $config $forks [($crate::layer::$($layer)*, $layers)] [$($items)* const $key: () = ();] $($rest)*);
    };

    (@constant workers $value:expr) => { const workers: usize = $value; };
    (@constant queue $value:expr) => { const queue: usize = $value; };
    (@constant words $value:expr) => { const words: usize = $value; };
    (@constant core $value:expr) => { const core: usize = $value; };
    (@constant name $value:expr) => { const name: &'static str = $value; };
    (@constant keep_alive $value:expr) => { const keep_alive: ::core::time::Duration = $value; };
    (@constant priority $value:expr) => { const priority: ::core::option::Option<u8> = ::core::option::Option::Some($value); };
    (@constant stack_size $value:expr) => { const stack_size: ::core::option::Option<usize> = ::core::option::Option::Some($value); };
    (@constant affinity $value:expr) => { const affinity: &'static [u32] = $value; };
    (@constant policy $value:expr) => {
        const policy: u8 = {
            #[allow(unused_imports)]
            use $crate::policy::*;
            $value
        };
    };
    (@constant $key:ident $value:expr) => {
        ::core::compile_error!(::core::concat!(
            "`pool!` has no setting `", ::core::stringify!($key), ": ", ::core::stringify!($value),
            "`; it has workers, queue, policy, words, config, name, core, keep_alive, priority, stack_size, \
             affinity, forks, urgent, timers, monitor, `reservations: true`, `rate_limit: (STARTS, MILLIS)` and \
             adjustable_rate_limit"
        ));
    };

    ($($invalid:tt)*) => {
        ::core::compile_error!("expected `pool!(static NAME: Backend { setting: value, setting: value })`; the braces may be empty");
    };
}

/// The constants have the spelling of their settings, so that the compiler names a repeated one.
#[expect(non_upper_case_globals, missing_docs)]
pub trait NamedSettings: 'static {
    type Config: Config;

    const workers: usize = 1;
    const queue: usize = 8;
    const policy: u8 = ABORT;
    const words: usize = 3;
    const name: &'static str = Self::Config::NAME;
    const core: usize = Self::Config::CORE;
    const keep_alive: Duration = Self::Config::KEEP_ALIVE;
    const priority: Option<u8> = Self::Config::PRIORITY;
    const stack_size: Option<usize> = Self::Config::STACK_SIZE;
    #[cfg(feature = "freertos-smp")]
    const affinity: &'static [u32] = Self::Config::AFFINITY;

    // These settings are types.
    const config: () = ();
    const forks: () = ();
    const urgent: () = ();
    const timers: () = ();
    const monitor: () = ();
    const reservations: () = ();
    const rate_limit: () = ();
    const adjustable_rate_limit: () = ();
}

/// The config of `N`, with the items that `N` replaces.
#[derive(Debug)]
pub struct NamedConfig<N>(PhantomData<N>);

#[deny(clippy::missing_trait_methods)]
impl<N: NamedSettings> Config for NamedConfig<N> {
    const NAME: &'static str = N::name;
    const CORE: usize = N::core;
    const KEEP_ALIVE: Duration = N::keep_alive;
    const CORE_TIMEOUT: bool = N::Config::CORE_TIMEOUT;
    const BLOCK_TIMEOUT: Option<Duration> = N::Config::BLOCK_TIMEOUT;
    const EXIT_TIMEOUT: Duration = N::Config::EXIT_TIMEOUT;
    const STACK_SIZE: Option<usize> = N::stack_size;
    const PRIORITY: Option<u8> = N::priority;
    #[cfg(feature = "freertos-smp")]
    const AFFINITY: &'static [u32] = N::affinity;
    const MAX_INLINE_DEPTH: usize = N::Config::MAX_INLINE_DEPTH;
    const MAX_SCOPE_DEPTH: usize = N::Config::MAX_SCOPE_DEPTH;
    const ASYNC: bool = N::Config::ASYNC;

    #[inline]
    fn on_event(event: Event) {
        N::Config::on_event(event);
    }

    #[inline]
    fn on_failure(failure: &Failure<'_>) {
        N::Config::on_failure(failure);
    }

    #[inline]
    fn on_full<J: Task>(job: J, pool: &impl FullPool) -> Result<Admission, Rejected<J>> {
        N::Config::on_full(job, pool)
    }
}
