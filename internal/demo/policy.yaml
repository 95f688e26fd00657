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
    guidance: Check that the order is this customer's, and that the refund is no more than they paid.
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
    guidance: Check that the customer asked for exactly this, and that the order has not shipped.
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
