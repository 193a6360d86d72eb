//! Any stream can be read as keeper messages, and whatever is understood means the same when it is sent on.

#![no_main]

use alwith_fuzz::keeper::protocol::{HEADER, Hello, MAX_PAYLOAD, Message, Order, Record};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut stream = input;
    while let Some((header, rest)) = stream.split_first_chunk::<HEADER>() {
        let length = u32::from_le_bytes(*header.last_chunk().unwrap()) as usize;
        if length > MAX_PAYLOAD {
            return assert!(Message::from_header(*header).is_err());
        }
        let Some((payload, rest)) = rest.split_at_checked(length) else { return };
        let mut message = Message::from_header(*header).unwrap();
        message.payload.copy_from_slice(payload);
        assert_eq!(message.header(), *header);
        check(message);
        stream = rest;
    }
});

fn check(message: Message) {
    if let Some(hello) = Hello::decode(&message) {
        assert_eq!(Hello::decode(&hello.encode()), Some(hello));
    }
    if let Some(order) = Order::decode(message.clone()) {
        let sent = order.clone().encode();
        assert_eq!(sent.tag, message.tag);
        assert_eq!(Order::decode(sent), Some(order));
    }
    let record = Record::decode(message.clone());
    let sent = record.clone().encode(message.number);
    assert!(record == Record::Unknown || (sent.tag, sent.number) == (message.tag, message.number));
    assert_eq!(Record::decode(sent), record);
}
