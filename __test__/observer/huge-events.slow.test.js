'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { event, usage } = require('../support/observer.js')
const { recorded } = require('../support/recorded.js')

test('100,000 levels of nesting, a vast array and a tree that doubles at each level are cut', async (t) => {
  let [deep, doubling] = [{}, []]
  for (let level = 0; level < 100_000; level++) deep = { deep }
  for (let level = 0; level < 60; level++) doubling = [doubling, doubling]
  const sparse = Object.assign([], { length: 4e9 })
  const events = [deep, sparse, doubling].map((value) => event('assistant.usage', { value, ...usage().data }))
  const { health, totals } = await recorded(t, ...events)
  assert.deepEqual([health.alteredEvents, totals.inputTokens, totals.callsWithoutUsage], [3, 3000, 0])
})

test('a 100 MB string is cut with its length noted, and what follows it is kept', async (t) => {
  const huge = event('assistant.usage', { big: '\0'.repeat(1e8), ...usage().data })
  const { data, health, totals } = await recorded(t, huge)
  assert.ok(data[0].big.endsWith('\0…[cut from 100000000 characters]'))
  assert.deepEqual([health.alteredEvents, totals.modelBreakdown['gpt-4.1'].tokens], [1, 1100])
})

test("a line that would pass the reader's limit keeps its metadata", async (t) => {
  const key = '\0'.repeat(64)
  const items = Array.from({ length: 200_000 }, () => ({ [key]: 1 }))
  const { data, health } = await recorded(t, usage({ items }))
  assert.deepEqual([data, health.alteredEvents], [[usage().data], 1])
})
