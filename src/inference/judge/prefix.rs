//! What a judge keeps of the prefixes that it has read.
//!
//! A request stays the same over many events. An event is often read again at once, with other
//! conditions. So the latest requests are kept, and the one latest event.

use std::collections::VecDeque;

use candle_core::Tensor;

use crate::models::JudgeShape;

/// The older requests' keys and values may take this much, and so may the event's. That is some 200
/// tokens of the small judge, and 50 of the large one.
const MOST_BYTES: usize = 12 << 20;

pub struct PrefixCache {
    /// So many tokens fit in `MOST_BYTES`.
    most_tokens: usize,
    /// The newest comes first.
    requests: VecDeque<Segment>,
    /// This followed the newest request.
    event: Option<Segment>,
}

/// A stretch of a prefix, which is read only as deep as a pass has needed.
pub struct Segment {
    pub tokens: Vec<u32>,
    /// So many layers have made its keys and values.
    pub layers_read: usize,
    /// This is None until a layer has read it.
    pub states: Option<States>,
    /// If it is kept, it has those keys and values, by layer.
    pub kv_cache: Vec<Tensor>,
    /// Only a prefix's last segment may go without.
    pub is_kept: bool,
}

/// A segment's hidden states. They may lag one layer behind its keys and values.
pub struct States {
    pub hidden: Tensor,
    /// They have gone through this many layers.
    pub depth: usize,
}

impl Segment {
    /// Makes a segment that only one pass reads.
    pub fn new(tokens: Vec<u32>) -> Self {
        Self {
            tokens,
            layers_read: 0,
            states: None,
            kv_cache: Vec::new(),
            is_kept: false,
        }
    }
}

impl PrefixCache {
    pub fn new(shape: &JudgeShape) -> Self {
        let token_bytes = shape.layers * 2 * shape.key_width * size_of::<f32>();
        Self {
            most_tokens: MOST_BYTES / token_bytes,
            requests: VecDeque::new(),
            event: None,
        }
    }

    /// Removes the request and the event from the cache, or makes them anew.
    pub fn take(&mut self, request: Vec<u32>, event: Vec<u32>) -> [Segment; 2] {
        let place = self.requests.iter().position(|kept| kept.tokens == request);
        let kept_request = place.and_then(|place| self.requests.remove(place));
        let kept_event = self.event.take();
        let kept_event = kept_event.filter(|kept| place == Some(0) && kept.tokens == event);

        // Room is made before the pass, which needs memory of its own.
        let mut tokens = 0;
        self.requests.retain(|older| {
            tokens += older.tokens.len();
            tokens <= self.most_tokens
        });

        let mut request = kept_request.unwrap_or_else(|| Segment::new(request));
        let mut event = kept_event.unwrap_or_else(|| Segment::new(event));
        request.is_kept = true;
        event.is_kept = event.tokens.len() <= self.most_tokens;
        [request, event]
    }

    pub fn put_back(&mut self, [request, event]: [Segment; 2]) {
        self.requests.push_front(request);
        self.event = event.is_kept.then_some(event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache() -> PrefixCache {
        PrefixCache {
            most_tokens: 2,
            requests: VecDeque::new(),
            event: None,
        }
    }

    /// Returns whether the request and the event had been read before.
    fn read(cache: &mut PrefixCache, request: &[u32], event: &[u32]) -> [bool; 2] {
        let mut segments = cache.take(request.to_vec(), event.to_vec());
        let were_read = segments.each_ref().map(|one| one.layers_read > 0);
        for segment in &mut segments {
            segment.layers_read = 1;
        }
        cache.put_back(segments);
        were_read
    }

    #[test]
    fn an_event_is_known_only_after_the_same_request() {
        let cache = &mut cache();
        assert_eq!(read(cache, &[1], &[7]), [false, false]);
        assert_eq!(read(cache, &[1], &[7]), [true, true]);
        assert_eq!(read(cache, &[2], &[7]), [false, false]);
        assert_eq!(read(cache, &[1], &[7]), [true, false]);
    }

    #[test]
    fn of_long_texts_only_the_newest_request_is_kept() {
        let cache = &mut cache();
        read(cache, &[1; 3], &[7; 3]);
        assert_eq!(read(cache, &[1; 3], &[7; 3]), [true, false]);
        read(cache, &[2], &[7]);
        assert_eq!(read(cache, &[1; 3], &[7]), [false, false]);
    }
}
