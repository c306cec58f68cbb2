"""What the tests add to the lab: accounts, relays that inject faults, git hosts and tools."""
