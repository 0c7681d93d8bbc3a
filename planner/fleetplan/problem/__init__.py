"""Rules compiled to arrays, and the two forms of a placement: a whole `Layout`, and a `Ledger` that changes.

A *candidate* is a declared machine or an offer. A *machine* is a machine in a placement: the declared ones first, where
machine and candidate have the same number, then one for each purchase.
"""
