//! Reading a log into a state. Images can be most of a log, so only those that are still sent are kept in memory.

use std::collections::{HashMap, HashSet};
use std::io;

use super::State;
use crate::{Entry, Event, Image, Input, Store};

impl State {
    /// The state that the store's records add up to, and the events of its history.
    pub(crate) fn load(store: &dyn Store) -> io::Result<(Self, Vec<Event>)> {
        let mut records = Vec::new();
        let mut with_images = HashMap::new();
        store.for_each(&mut |mut record| {
            // Each image gives way to its record's id, which shows afterwards whose images are still sent.
            let id = record.id;
            for image in images_in(&mut record.entry) {
                image.base64 = id.to_string();
                with_images.insert(id, records.len());
            }
            records.push(record);
        })?;

        if !with_images.is_empty() {
            let wanted = Self::from_records(records.clone(), &mut |_| {}).records_of_sent_images();
            for record in &mut records {
                images_in(&mut record.entry).into_iter().for_each(|image| image.base64.clear());
            }
            with_images.retain(|id, _| wanted.contains(id));
        }
        if !with_images.is_empty() {
            store.for_each(&mut |record| {
                if let Some(index) = with_images.get(&record.id) {
                    records[*index] = record;
                }
            })?;
        }

        let mut history = Vec::new();
        let state = Self::from_records(records, &mut |mut event| {
            drop_emptied_images(&mut event);
            history.push(event);
        });
        Ok((state, history))
    }

    fn records_of_sent_images(&self) -> HashSet<u64> {
        let agents = self.workers.iter().map(|worker| &worker.agent).chain([&self.main]);
        let images = agents.flat_map(|agent| {
            let queued = agent.queue.iter().flat_map(|input| &input.attachments).flat_map(|it| &it.images);
            agent.conversation.images().chain(queued)
        });
        images.filter_map(|image| image.base64.parse().ok()).collect()
    }
}

fn images_in(entry: &mut Entry) -> Vec<&mut Image> {
    match entry {
        Entry::Queued(input) | Entry::Input(input) => {
            input.attachments.iter_mut().flat_map(|attachment| &mut attachment.images).collect()
        }
        Entry::Result(end) => end.result.images.iter_mut().collect(),
        _ => Vec::new(),
    }
}

fn drop_emptied_images(event: &mut Event) {
    let keep_whole = |images: &mut Vec<Image>| images.retain(|image| !image.base64.is_empty());
    match event {
        Event::Worker { event, .. } => drop_emptied_images(event),
        Event::Input(Input { attachments, .. }) => attachments.iter_mut().for_each(|it| keep_whole(&mut it.images)),
        Event::CallEnded(end) => keep_whole(&mut end.result.images),
        _ => {}
    }
}
