-- Lists the shards that have a roster in this slot. KEYS[2] is their index.

return call('ZRANGE', KEYS[2], now, '+inf', 'BYSCORE')
