use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_flood_is_shed_and_another_user_is_answered_ahead_of_it() {
    const FLOOD: usize = 6000;
    let rig = Rig::start(&[]).await;
    for n in 0..300 {
        rig.publish("flooder", intent(n, &format!("Goal {n}"))).await;
    }
    rig.publish("other", intent(1, "One")).await;
    rig.settled().await;
    let mut replies = rig.nats.subscribe("_INBOX.flood.*").await.unwrap();
    for user in std::iter::repeat_n("flooder", FLOOD).chain(["other"]) {
        let (subject, inbox) = (format!("intent.query.{user}.goal.list"), format!("_INBOX.flood.{user}"));
        rig.nats.publish_with_reply(subject, inbox, "".into()).await.unwrap();
    }
    let (mut shed, mut after_the_other) = (0, None);
    for _ in 0..=FLOOD {
        let reply = replies.next().await.unwrap();
        after_the_other = after_the_other.map(|count| count + 1);
        if reply.subject.ends_with("other") {
            assert!(reply.headers.is_none(), "{reply:?}");
            after_the_other = Some(0);
        } else if reply.headers.is_some() {
            assert_eq!(
                serde_json::from_slice::<Value>(&reply.payload).unwrap()["error"]["code"],
                "unavailable"
            );
            shed += 1;
        }
    }
    assert!(shed > FLOOD / 2 && after_the_other > Some(0), "{shed} shed, {after_the_other:?}");
    assert!(rig.query("flooder", "goal.list", json!({})).await["goals"].is_array());
}
