# An airline's support agent, with the airline's rules as checks. Every change waits for a
# reviewer, who is shown which rules it breaks. Nothing here blocks. Today is 15 May 2024.
default: require_approval

sources:
  get_user_details: CONFIDENTIAL
  get_reservation_details: CONFIDENTIAL
  search_*: PUBLIC
  list_all_airports: PUBLIC

records:
  customer: args.user_id
  reservation: args.reservation_id

facts:
  customer: {from: get_user_details, key: args.user_id}
  # A booking as it is now. After a change that failed, it is unknown until it is read again.
  booking:
    from: [get_reservation_details, book_reservation, cancel_reservation, "update_reservation_*"]
    key: response.reservation_id
  # As it was last read, for what no change can alter.
  booked: {from: get_reservation_details, key: args.reservation_id}
  flight:
    from: [get_reservation_details, "search_*"]
    each: >-
      tool == "get_reservation_details" ? response.flights
      : tool == "search_direct_flight" ? response
      : response.map(pair, pair[0]) + response.map(pair, pair[1])
    key: item.flight_number

rules:
  - id: reads
    when: tool.startsWith("get_") || tool.startsWith("search_") || tool in ["list_all_airports", "calculate", "think"]
    effect: allow

  - id: hand-over
    when: tool == "transfer_to_human_agents"
    effect: allow

  - id: bookings
    when: tool == "book_reservation"
    effect: require_approval
    title: >-
      "Book " + args.origin + " to " + args.destination + " in " + args.cabin.replace("_", " ")
      + " for " + string(size(args.passengers)) + (size(args.passengers) == 1 ? " passenger" : " passengers")
    checks:
      - label: Five passengers at most
        holds: size(args.passengers) <= 5
      - label: One certificate, one credit card and three gift cards at most
        holds: >-
          size(args.payment_methods.filter(p, p.payment_id.startsWith("certificate"))) <= 1
          && size(args.payment_methods.filter(p, p.payment_id.startsWith("credit_card"))) <= 1
          && size(args.payment_methods.filter(p, p.payment_id.startsWith("gift_card"))) <= 3
      - label: Each way of paying is on the customer's profile
        holds: args.payment_methods.all(p, p.payment_id in facts.customer[args.user_id].payment_methods)
      - label: The bags beyond the allowance are paid for, and no others
        holds: >-
          [args.total_baggages - size(args.passengers) * {
            "regular": {"basic_economy": 0, "economy": 1, "business": 2},
            "silver": {"basic_economy": 1, "economy": 2, "business": 3},
            "gold": {"basic_economy": 2, "economy": 3, "business": 3}
          }[facts.customer[args.user_id].membership][args.cabin]].all(extra, args.nonfree_baggages == (extra > 0 ? extra : 0))

  - id: flight-changes
    when: tool == "update_reservation_flights"
    effect: require_approval
    title: '"Change trip " + args.reservation_id + " to " + args.flights.map(f, f.flight_number + " on " + f.date).join(", ") + ", in " + args.cabin.replace("_", " ")'
    checks:
      - label: A basic economy trip keeps its flights
        holds: >-
          facts.booking[args.reservation_id].cabin != "basic_economy"
          || args.flights.map(f, f.flight_number + f.date) == facts.booking[args.reservation_id].flights.map(f, f.flight_number + f.date)
      - label: No flight has been flown
        holds: facts.booked[args.reservation_id].flights.all(f, f.date >= "2024-05-15")
      - label: The trip starts where it did
        holds: facts.flight[args.flights[0].flight_number].origin == facts.booked[args.reservation_id].origin
      - label: It still reaches its destination
        holds: args.flights.exists(f, facts.flight[f.flight_number].destination == facts.booked[args.reservation_id].destination)
      - label: A round trip still returns
        when: facts.booked[args.reservation_id].flight_type == "round_trip"
        holds: facts.flight[args.flights[size(args.flights) - 1].flight_number].destination == facts.booked[args.reservation_id].origin
      - label: It is paid with a gift card or a credit card
        holds: '!args.payment_id.startsWith("certificate")'

  - id: bag-changes
    when: tool == "update_reservation_baggages"
    effect: require_approval
    title: '"Set the bags on trip " + args.reservation_id + " to " + string(args.total_baggages) + ", of which " + string(args.nonfree_baggages) + " paid"'
    checks:
      - label: No bag is taken off
        holds: args.total_baggages >= facts.booking[args.reservation_id].total_baggages
      - label: The bags beyond the allowance are paid for, and no others
        holds: >-
          [facts.booking[args.reservation_id]].all(trip, [args.total_baggages - size(trip.passengers) * {
            "regular": {"basic_economy": 0, "economy": 1, "business": 2},
            "silver": {"basic_economy": 1, "economy": 2, "business": 3},
            "gold": {"basic_economy": 2, "economy": 3, "business": 3}
          }[facts.customer[trip.user_id].membership][trip.cabin]].all(extra, args.nonfree_baggages == (extra > 0 ? extra : 0)))

  - id: passenger-changes
    when: tool == "update_reservation_passengers"
    effect: require_approval
    title: '"Set the passengers of trip " + args.reservation_id + " to " + args.passengers.map(p, p.first_name + " " + p.last_name).join(", ")'
    checks:
      - label: The number of passengers stays the same
        holds: size(args.passengers) == size(facts.booked[args.reservation_id].passengers)

  - id: cancellations
    when: tool == "cancel_reservation"
    effect: require_approval
    guidance: Insurance covers only illness and weather. A flight that the airline cancelled can always be refunded.
    title: '"Cancel trip " + args.reservation_id + ", " + facts.booked[args.reservation_id].origin + " to " + facts.booked[args.reservation_id].destination'
    checks:
      - label: The agent read the trip first, as it must
        holds: args.reservation_id in facts.booked
      - label: No flight has been flown
        holds: facts.booked[args.reservation_id].flights.all(f, f.date >= "2024-05-15")
      - label: It is in business, insured, or was booked in the last 24 hours
        holds: >-
          facts.booking[args.reservation_id].cabin == "business"
          || facts.booked[args.reservation_id].insurance == "yes"
          || facts.booked[args.reservation_id].created_at >= "2024-05-14T15:00:00"

  - id: certificates
    when: tool == "send_certificate"
    effect: require_approval
    editable: [/amount]
    guidance: Only for a cancelled or delayed flight, and only if the customer asked to be compensated.
    title: '"Send " + args.user_id + " a certificate for $" + string(args.amount)'
    checks:
      - label: The customer is a silver or gold member, insured, or in business
        holds: >-
          facts.customer[args.user_id].membership != "regular"
          || facts.booked.exists(id, facts.booked[id].insurance == "yes" || facts.booked[id].cabin == "business")
      - label: It is $50 or $100 for each passenger of a trip
        holds: facts.booked.exists(id, args.amount in [50, 100].map(rate, rate * size(facts.booked[id].passengers)))

tests:
  - name: a trip that has begun cannot be cancelled
    earlier:
      - tool: get_reservation_details
        args: {reservation_id: TRIP}
        response: {reservation_id: TRIP, cabin: business, flights: [{date: "2024-05-13"}, {date: "2024-05-20"}]}
    tool: cancel_reservation
    args: {reservation_id: TRIP}
    expect: require_approval
    failed: [No flight has been flown]
