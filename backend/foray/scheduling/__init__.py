"""Which worker trains which run: offers, leases, attempts and the register of workers."""
