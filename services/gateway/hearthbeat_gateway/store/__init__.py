"""Reading and changing the gateway's own records, with the rules that must hold in them."""
