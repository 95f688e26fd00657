from countersign import Client
from script import refund

args = {"order": 9007199254740993, "amount": 20}

receipt = Client().run({"session_id": "s-41"}, "refund", args, refund)
print(receipt)
