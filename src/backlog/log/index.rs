//! The summary of the log that is kept in RAM. It tells a search which pages to read.

use super::record::{List, Lists, Record};

/// The ids of a page's records, as `u32`s that saturate. Above that a search only reads more pages.
#[derive(Clone, Copy)]
struct IdRange {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
pub struct Page {
    /// From its header, or 0 if it has none.
    pub sequence: u32,
    /// The bytes that its live records and its tombstones would take in another page.
    pub live_size: usize,
    pub needs_repair: bool,
    /// For the records that were stored as [`List::New`], and for the others, whose ids are older.
    id_ranges: [IdRange; 2],
}

impl Page {
    pub const EMPTY: Self = Self {
        sequence: 0,
        live_size: 0,
        needs_repair: false,
        id_ranges: [IdRange {
            first: u32::MAX,
            last: 0,
        }; 2],
    };
}

/// It is valid only for a used list.
#[derive(Clone, Copy)]
struct ListSummary {
    count: usize,
    /// No record of the list has a lower id.
    min_id: u64,
}

/// A request that has succeeded, and the page that records it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryEntry(u64);

impl HistoryEntry {
    const NONE: Self = Self(0);

    fn new(id: u64, page: usize) -> Self {
        Self(id << 16 | page as u64)
    }

    fn get_page(self) -> Option<usize> {
        (self != Self::NONE).then_some(usize::from(self.0 as u16))
    }
}

pub struct Index<const PAGES: usize, const HISTORY: usize> {
    pub pages: [Page; PAGES],
    lists: [ListSummary; Lists::CAPACITY],
    /// The lists that have a record. A list of ended records stays in it.
    pub used_lists: Lists,
    /// The bytes of all live records.
    pub live_size: usize,
    /// The requests whose success must outlive their page. The oldest is at `history_index`.
    history: [HistoryEntry; HISTORY],
    history_index: usize,
    tombstone_size: usize,
}

impl<const PAGES: usize, const HISTORY: usize> Index<PAGES, HISTORY> {
    #[inline(always)]
    pub const fn new(tombstone_size: usize) -> Self {
        Self {
            pages: [Page::EMPTY; PAGES],
            lists: [ListSummary {
                count: 0,
                min_id: 0,
            }; Lists::CAPACITY],
            used_lists: Lists::NONE,
            live_size: 0,
            history: [HistoryEntry::NONE; HISTORY],
            history_index: 0,
            tombstone_size,
        }
    }

    /// Like [`new`](Self::new), with no copy on the stack.
    pub fn clear(&mut self) {
        self.pages.fill(Page::EMPTY);
        self.history.fill(HistoryEntry::NONE);
        (self.used_lists, self.live_size, self.history_index) = (Lists::NONE, 0, 0);
    }

    /// `page` is below `PAGES`. The clamp only saves the code of a panic.
    #[inline]
    pub fn get_page_mut(&mut self, page: usize) -> &mut Page {
        &mut self.pages[page.min(PAGES - 1)]
    }

    pub fn count_records(&self, lists: Lists) -> usize {
        self.used_lists
            .intersect(lists)
            .iter_indices()
            .map(|index| self.lists[index].count)
            .sum()
    }

    /// Returns a lower bound of the ids in `lists`.
    pub fn get_min_id(&self, lists: Lists) -> u64 {
        self.used_lists
            .intersect(lists)
            .iter_indices()
            .fold(u64::MAX, |min_id, index| {
                min_id.min(self.lists[index].min_id)
            })
    }

    /// Records that a search has found no id below `min_id` in `lists`.
    pub fn raise_min_id(&mut self, lists: Lists, min_id: u64) {
        for index in self.used_lists.intersect(lists).iter_indices() {
            self.lists[index].min_id = self.lists[index].min_id.max(min_id);
        }
    }

    pub fn lower_min_id(&mut self, list: List, id: u64) {
        self.lists[list as usize].min_id = self.lists[list as usize].min_id.min(id);
    }

    /// Adds a record that is in `list`, and takes `size` bytes of `page`.
    pub fn insert_record(&mut self, record: &Record, list: List, page: usize, size: usize) {
        if list == List::Removed {
            return;
        }
        self.add_to_list(list, record.id);
        let live_size = if Lists::LIVE.contains(list) { size } else { 0 };
        self.live_size += live_size;
        let (page, id) = (self.get_page_mut(page), saturate_id(record.id));
        page.live_size += live_size;
        let range = &mut page.id_ranges[usize::from(record.stored_list != List::New)];
        (range.first, range.last) = (range.first.min(id), range.last.max(id));
    }

    /// Subtracts a record that is no longer live. Damage since the log was mounted can make it differ
    /// from what was inserted, so the sums saturate.
    pub fn release_size(&mut self, page: usize, size: usize) {
        self.live_size = self.live_size.saturating_sub(size);
        let page = self.get_page_mut(page);
        page.live_size = page.live_size.saturating_sub(size);
    }

    pub fn move_record(&mut self, id: u64, old_list: List, new_list: List) {
        let summary = &mut self.lists[old_list as usize];
        summary.count = summary.count.saturating_sub(1);
        if summary.count == 0 {
            self.used_lists = self.used_lists.without(old_list);
        } else if summary.min_id == id {
            summary.min_id += 1;
        }
        self.add_to_list(new_list, id);
    }

    #[inline]
    fn add_to_list(&mut self, list: List, id: u64) {
        let summary = &mut self.lists[list as usize];
        if self.used_lists.contains(list) {
            (summary.count, summary.min_id) =
                (summary.count.wrapping_add(1), summary.min_id.min(id));
        } else {
            (*summary, self.used_lists) = (
                ListSummary {
                    count: 1,
                    min_id: id,
                },
                self.used_lists.with(list),
            );
        }
    }

    /// Returns the next page that may have a record of `lists` with an id from `first_id` to `last_id`.
    /// Pages are ordered by their lowest id, and `previous_key`, which starts at 0, is the position.
    pub fn find_next_page(
        &self,
        lists: Lists,
        first_id: u64,
        last_id: u64,
        previous_key: &mut u64,
    ) -> Option<usize> {
        const STORED_AS_NEW: Lists = Lists::of(&[List::New, List::Started, List::Succeeded]);
        let is_searched = [
            lists.intersect(STORED_AS_NEW) != Lists::NONE,
            lists != List::New.into(),
        ];
        let (first_id, last_id) = (saturate_id(first_id), saturate_id(last_id));
        let mut min_key = u64::MAX;
        for (index, page) in self.pages.iter().enumerate() {
            let mut key = u64::MAX;
            for (range, is_searched) in page.id_ranges.iter().zip(is_searched) {
                if is_searched && range.first.max(first_id) <= range.last.min(last_id) {
                    key = key.min((u64::from(range.first) << 16 | index as u64) + 1);
                }
            }
            if key > *previous_key {
                min_key = min_key.min(key);
            }
        }
        *previous_key = min_key;
        (min_key != u64::MAX).then(|| usize::from((min_key - 1) as u16))
    }

    /// Returns the page other than `spare_page` that needs the least copying, and is then the oldest.
    pub fn find_victim(&self, spare_page: usize) -> usize {
        let pages = self
            .pages
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != spare_page);
        let victim = pages.min_by_key(|(_, page)| (page.live_size, page.sequence));
        victim.map_or(0, |(index, _)| index)
    }

    /// Adds a success to the history, in place of the earliest.
    pub fn push_history(&mut self, id: u64, page: usize) {
        self.replace_history(self.history_index, HistoryEntry::new(id, page));
        self.history_index = if self.history_index + 1 < HISTORY {
            self.history_index + 1
        } else {
            0
        };
    }

    /// While the log is mounted: keeps the successes with the highest ids, in ascending order.
    pub fn merge_history(&mut self, id: u64, page: usize) {
        let entry = HistoryEntry::new(id, page);
        if self.history.first().is_some_and(|&lowest| lowest < entry) {
            self.replace_history(0, entry);
            for index in 1..HISTORY {
                if self.history[index] < entry {
                    self.history.swap(index - 1, index);
                }
            }
        }
    }

    /// Reassigns one success of the history from `old_page` to `new_page`, and returns its id.
    /// `position`, which starts at 0, is where the search continues.
    pub fn move_history(
        &mut self,
        old_page: usize,
        new_page: usize,
        position: &mut usize,
    ) -> Option<u64> {
        let remaining = self.history.get(*position..)?;
        let offset = remaining
            .iter()
            .position(|entry| entry.get_page() == Some(old_page))?;
        let id = remaining.get(offset)?.0 >> 16;
        self.replace_history(*position + offset, HistoryEntry::new(id, new_page));
        *position += offset + 1;
        Some(id)
    }

    fn replace_history(&mut self, index: usize, entry: HistoryEntry) {
        let (size, Some(slot)) = (self.tombstone_size, self.history.get_mut(index)) else {
            return;
        };
        if let Some(page) = core::mem::replace(slot, entry).get_page() {
            let page = self.get_page_mut(page);
            page.live_size = page.live_size.saturating_sub(size);
        }
        self.get_page_mut(usize::from(entry.0 as u16)).live_size += size;
    }
}

fn saturate_id(id: u64) -> u32 {
    id.try_into().unwrap_or(u32::MAX)
}
