//! The pairs here are model-labelled.

use super::*;

/// The pairs, written `a | b`, whose verdict is not `expected`.
fn misjudged(pairs: &str, expected: bool) -> Vec<&str> {
    let title = |text: &str| Title::from(Text::from(text));
    let wrong = |line: &&str| {
        let (a, b) = line.split_once(" | ").unwrap();
        let (a, b) = (title(a), title(b));
        a.says_the_same_as(&b) != expected || b.says_the_same_as(&a) != expected
    };
    pairs.trim().lines().filter(wrong).collect()
}

#[test]
fn restatements_are_one_goal() {
    let pairs = "
        Fix the gutter | FIX GUTTER!!
        Buy a bicycle | Buy A Bicycle
        Buy an umbrella | buying the umbrella
        Take vitamin A daily | take vitamin a daily
        Plan a picnic | Planning my picnic
        Write the thesis | Writing thesis
        Practise scales | practising the scale
        Study geometry | Studied geometry
        Cancel subscriptions | Cancelling subscription
        Pay the taxes | Paid tax
        Replace batteries | Replace the battery
        Pick up the children | Pick up child
        Wash and fold towels | Washing & folding towels
        Use the voucher | Using the voucher
        Go to the gym | Going to gym
        Help the user to service the boiler | Service boiler
        Help user prepare for the interview | The user needs help preparing for an interview
        Please, can you help me sell the sofa? | Sell sofa, please
        I'd like to visit Oslo | User would like to visit oslo
        Assist the user with filing receipts | File receipts
        Check the user’s mailbox | Check my mailbox
        Sign Ada's card | sign Adas card
        Don’t skip breakfast | dont skip breakfast
        Book the check-up | Book check up
        Save $1,500 | save $ 1500
        Read “Dune” | Read Dune
        Read \"chapter 3\" | Read chapter 3
        Order crème brûlée | Order cre\u{300}me bru\u{302}le\u{301}e
        Ｏｒｄｅｒ ２ ﬁlters | Order 2 filters
        Straße kehren | STRASSE KEHREN
        Купить хлеб | купить хлеб.
        ΑΓΟΡΑΣΕ ΚΑΦΕΣ | αγορασε καφες
        预订 3 张票 | 预订3张票！
        ¡Llamar a Inés! | llamar a inés
        दूध खरीदो | दूध खरीदो।";
    assert_eq!(misjudged(pairs, true), [""; 0]);
}

#[test]
fn different_words_are_different_goals() {
    let pairs = "
        Drive from Rome to Pisa | Drive from Pisa to Rome
        Set the freezer to -5 | Set the freezer to 5
        Set the freezer to −5 | Set the freezer to +5
        Take 1.5 tablets | Take 15 tablets
        Take .5 mg | Take 5 mg
        Take 0,125 mg | Take 0125 mg
        Read pages 3-5 | Read pages 3, 5
        Wait 5 ms | Wait 5 m
        Tile 10² feet | Tile 102 feet
        Cut a 5' plank | Cut a 5\" plank
        Get an A- | Get an A
        Donate O+ blood | Donate O- blood
        Learn C | Learn C++
        Learn .NET | Learn net
        Keep it < 70 | Keep it > 70
        Assert x != y | Assert x = y
        Tip 10% | Tip 10
        Buy 🍎 | Buy 🍌
        ??? | !!!
        Take vitamin A daily | Take vitamin daily
        Try plan a | Try plan
        Renew the lease | Do not renew the lease
        Call my sister | Call her sister
        Call Luca | Call Lucas
        call julie | call july
        Danielle's birthday | Daniel's birthday
        Email the accountant | Email the accounting
        Check the heating | Check the heat
        Review the plans | Review the planes
        Hoping for rain | Hopping for rain
        Read the news | Read the new
        Clean my glasses | Clean my glass
        Serve over https | Serve over http
        Support user accounts | Accounts
        User needs analysis | Analysis
        Help users migrate | Migrate
        Help the user's father move | Help the user move
        Remind me to stretch | Stretch
        Comprar un año | Comprar un ano
        给妈妈打电话 | 给爸爸打电话
        ซื้อข้าว | ซื้อขาว
        दिन देखो | दान देखो";
    assert_eq!(misjudged(pairs, false), [""; 0]);
}

#[test]
fn keywords_leave_out_grammar() {
    assert_eq!(keywords("Help the user with booking flights to Lima"), keywords("lima flight, book"));
    assert_eq!(keywords("to the, of a").len(), 0);
}
