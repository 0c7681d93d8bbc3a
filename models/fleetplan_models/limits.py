"""Stated limits on input, each well above real use. Past one, the refusal is quick."""

FORMAT = 1
MAX_FILE_BYTES = 128 * 2**20
MAX_NESTING = 64
MAX_NAME_LENGTH = 1_000
MAX_MACHINES = 200_000
MAX_OFFERS = 100_000
MAX_REPLICAS = 2_000_000
MAX_DAEMON_REPLICAS = 4_000_000
# In millicores, MiB or whole units. Times MAX_REPLICAS it still fits a 64-bit integer.
MAX_QUANTITY = 10**12
# A replica's devices are the bits of one 64-bit integer.
MAX_GPUS = 62
# Prices, budgets, weights and values.
MAX_NUMBER = 10**9
# Values that a YAML file's aliases may add to those written out.
MAX_ALIASED_VALUES = 1_000_000
# Of a price list whose rows are chosen as it is read, as those of AWS's bulk list are.
MAX_PRICE_LIST_BYTES = 16 * 2**30
# Of a workbook's parts, unpacked.
MAX_WORKBOOK_BYTES = 256 * 2**20
# Of a workbook, with the empty ones that are formatted or lie before a row's last.
MAX_CELLS = 10_000_000
# Of one table. Of a price list, only the rows that are chosen count.
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_POOLS = 1_000
# Entries of `traffic`.
MAX_FLOWS = 100_000
# Of one fleet, or one scenario.
MAX_EDITS = 1_000
# Of a forecast's horizon, a commitment's term or a lead time.
MAX_MONTHS = 120
# Of one forecast. A period is a month's profile or event, in one future.
MAX_FUTURES = 20
MAX_PERIODS = 5_000
