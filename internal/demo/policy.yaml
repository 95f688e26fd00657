# The demo's policy, for an online shop's support and accounts agents.
default: require_approval

sources:
  get_customer: CONFIDENTIAL
  get_order: CONFIDENTIAL
  get_supplier: RESTRICTED
  search_*: PUBLIC

channels:
  email: CONFIDENTIAL
  helpdesk: CONFIDENTIAL
  public_chat: PUBLIC

recipients:
  "*@shop.example": CONFIDENTIAL
  "*@customers.example": CONFIDENTIAL

outputs:
  send_email: {channel: email, recipient: args.to}
  add_ticket_note: {channel: helpdesk, recipient: "'helpdesk@shop.example'"}

records:
  customer: args.customer_id
  order: args.order_id
  supplier: args.supplier_id

facts:
  order: {from: get_order, key: args.order_id, max_age: 1d}

limits:
  - id: daily-refunds
    when: tool == "issue_refund"
    sum: args.amount
    per: args.?customer_id.orValue("nobody")
    within: 24h
    max: 1000

agents:
  translator: {ceiling: CONFIDENTIAL, callers: [support]}
  copywriter: {ceiling: PUBLIC, callers: [support]}

rules:
  - id: reads
    when: tool.startsWith("get_") || tool.startsWith("search_")
    effect: allow

  - id: replies
    when: tool in ["send_email", "add_ticket_note"]
    effect: allow

  - id: phone-numbers
    when: tool == "add_ticket_note"
    effect: redact
    patterns: ['\+\d[\d ]{8,}\d']

  - id: small-refunds
    when: tool == "issue_refund" && args.amount <= 30
    effect: allow

  - id: flag-small-refunds
    when: tool == "issue_refund" && args.amount <= 30
    effect: warn

  - id: refunds
    when: tool == "issue_refund" && args.amount > 30
    effect: require_approval
    title: '"Refund " + string(args.amount) + " " + args.currency + " for the " + facts.order[args.order_id].item'
    checks:
      - {label: The order is this customer's, holds: 'facts.order[args.order_id].customer_id == args.customer_id', otherwise: block}
      - {label: No more than was paid, holds: 'args.amount <= facts.order[args.order_id].total'}
      - {label: The order was delivered, holds: 'facts.order[args.order_id].status == "delivered"'}
    standing: {up_to: 1h, uses: 5, same: [args.customer_id]}
    guidance: Check that the customer has a reason that we accept.
    expires_in: 2h
    escalate_to: senior
    editable: [/amount]

  - id: refund-ceiling
    when: tool == "issue_refund" && args.amount > 2000
    effect: block
    reason: Refunds are limited to 2,000.

  - id: order-changes
    when: tool in ["cancel_order", "change_address"]
    effect: require_approval
    title: '(tool == "cancel_order" ? "Cancel the order for the " : "Redirect the ") + facts.order[args.order_id].item'
    checks:
      - {label: The order has not shipped, holds: 'facts.order[args.order_id].status == "being packed"'}
    guidance: Check that the customer asked for exactly this.
    escalate_to: senior

  - id: payments
    when: tool == "pay_invoice"
    effect: require_approval
    approvals: 2
    expires_in: 4h
    override: true
    guidance: Check the amount against the invoice, and the account against the supplier's file.

  - id: bank-details
    when: tool == "change_bank_account"
    effect: require_approval
    role: senior
    expires_in: 4h
    fresh_login: 5m
    guidance: Call the supplier on the number that we have on file. Never rely on the email that asks for the change.

tests:
  - name: a refund of more than was paid is marked
    earlier:
      - {tool: get_order, args: {order_id: o}, response: {customer_id: c, total: 58, status: delivered}}
    tool: issue_refund
    args: {order_id: o, customer_id: c, amount: 116}
    expect: require_approval
    failed: [No more than was paid]
