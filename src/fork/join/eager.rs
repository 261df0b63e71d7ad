//! Without thread-locals, each join shares its second closure at once.

use super::JoinFrame;
use crate::executor::Executor;
use crate::spec::Spec;

pub struct Link<S: Spec> {
    pub pool: &'static Executor<S>,
}

impl<S: Spec> Link<S> {
    pub fn new(pool: &'static Executor<S>) -> Self {
        Self { pool }
    }

    pub fn is_returned(&self) -> bool {
        false
    }
}

impl<S: Spec> JoinFrame<'_, S> {
    pub(super) unsafe fn link_frame(&self) {}

    pub(super) fn unlink_frame(&self) {}

    pub(super) fn share_if_needed(&self) {
        self.spawn_second();
    }
}
