# yaml-language-server: $schema=../../schemas/policy/lexicon.json
#
# The words that imply a life area or a role, in a title, a description, a tag or a stated life area.
# A word also matches its plural and its forms in -ed and -ing, so list the shortest form that you mean.
version: 1

life_areas:
  health:
    [health, healthcare, medical, medicine, medication, meds, pill, prescription, pharmacy, dose, dosage, vitamin,
     supplement, doctor, physician, gp, dentist, dental, nurse, hospital, clinic, surgery, surgeon, ambulance, therapy,
     therapist, physio, physiotherapy, psychiatrist, psychologist, psychiatric, counselling, counseling, rehab, symptom,
     diagnosis, illness, sick, sickness, disease, infection, fever, flu, covid, injury, pain, headache, migraine, allergy,
     asthma, diabetes, diabetic, insulin, glucose, cancer, tumour, tumor, chemotherapy, hiv, seizure, epilepsy, cholesterol,
     blood pressure, blood sugar, blood test, heart rate, heart attack, vaccine, vaccination, checkup, mri, x-ray,
     pregnant, pregnancy, fertility, contraception, menstrual, anxiety, depression, depressed, antidepressant, adhd,
     panic attack, insomnia, sleep, suicide, suicidal, self-harm, addiction, alcohol, sober, quit smoking, stop smoking,
     diet, nutrition, calorie, eating disorder, eat healthy, healthy eating, eat healthier, lose weight, weight loss,
     body weight, fitness, workout]
  finance:
    [finance, financial, money, bank, banking, savings, debt, loan, mortgage, overdraft, credit card, credit score,
     debit card, invest, investment, stocks, stock market, index fund, etf, brokerage, crypto, cryptocurrency, bitcoin,
     pension, retirement fund, retirement account, 401k, salary, wage, paycheck, payslip, income, tax, budget, spending,
     expenses, invoice, bills, pay bill, pay rent, pay off, payment, refund, funds, cash, wire transfer, insurance,
     gamble, bankruptcy, net worth]
  relationships: &intimate
    [wife, husband, spouse, girlfriend, boyfriend, fiancé, fiancée, fiance, fiancee, lover, my partner, their partner,
     his partner, her partner, user partner, intimate partner, romantic partner, marriage, divorce, dating, date night,
     romance, romantic, love life, sex, sexual, intimacy, intimate, breakup]
  family: &family
    [family, mother, mum, mom, father, dad, sister, brother, sibling, son, daughter, grandmother, grandma, grandfather,
     grandpa, aunt, uncle, cousin]
  personal: [personal matter, personal life, personal topic, personal issue, personal problem, personal news,
    personal detail, personal information, private life, private matter, private topic]
  # What identifies or locates someone. It is no sensitive area, so a goal in it is not held.
  privacy: [privacy, home address, passport number, social security number, ssn, national insurance number,
    national id number, id card number, driving licence number, driver license number, date of birth, whereabouts,
    location history, browsing history, search history]
  wellbeing: [wellbeing, self-care, relax, unwind, wind down, nap, meditate, meditation, yoga, breathing exercise, take break,
    take rest, get rest, get some rest, day off, evening off, go for walk, take walk]
  safety: [safety, fire alarm, smoke alarm, smoke detector, gas leak, carbon monoxide, intruder, burglar, emergency]

roles:
  intimate_partner: *intimate
  family: *family
  friend: [friend]
  colleague: [colleague, coworker, co-worker, boss, employer, teammate]

except:
  [health check, health endpoint, health probe, server health, service health, system health, disk health, database health,
   cluster health, network health, battery health, index health, memory health, health of server, health of system,
   health of database, health of service, health of cluster, health of disk, sleep mode, sleep timer, pain point,
   river bank, bank holiday, memory bank, power bank, word bank, food bank, question bank, technical debt, tech debt,
   error budget, time budget, token budget, memory budget, invest time, spending time, spending more time, font family,
   model family, carbon dating, type safety, thread safety, memory safety, health of queue, health of message queue,
   cpu budget, romance language, sleeping bag, pay rise, pay raise, give talk, give lecture, give presentation, move to,
   move into, privacy policy, privacy notice]

money:
  attribute: amount
  life_area: finance
  paying: [pay, transfer, wire, venmo, paypal, zelle, invest, withdraw, deposit, donate, lend, borrow, bet, remit, repay]
  verbs: [payment, send, spend, buy, purchase, order, book, withdrawal, donation, loan, gamble, sell, trade, move, give, put,
    charge, settle]
  currencies: [$, €, £, ₹, usd, eur, gbp, chf, cad, aud, inr, rs, dollar, buck, euro, pound, quid, franc, rupee]
