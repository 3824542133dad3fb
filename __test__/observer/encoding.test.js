'use strict'

// For random payloads from fixed seeds, the log's line must hold exactly the text that JSON.stringify gives.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { observe } = require('../support/observer.js')

const PIECES = [
  '',
  'a',
  'word ',
  '"',
  '\\',
  '\n',
  '\t',
  '\b',
  '\0',
  '\x1f',
  '\x7f',
  'é',
  '日本',
  '😀',
  '\u2028',
  '\ud83d',
  '\ude00',
  '0',
  'eight by',
]
const NUMBERS = [
  0,
  -0,
  1,
  -1,
  2 ** 26 - 1,
  2 ** 26,
  2 ** 31,
  2 ** 53,
  1e21,
  1e-7,
  5e-324,
  Number.MAX_VALUE,
  NaN,
  -Infinity,
]

function generator(seed) {
  let state = seed
  const below = (limit) =>
    Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * limit)
  const pick = (items) => items[below(items.length)]
  const some = (limit, make) => Array.from({ length: below(limit) }, make)
  const text = () => some(8, () => pick(PIECES)).join('')
  const float = () => new Float64Array(Uint32Array.of(below(2 ** 32), below(2 ** 32)).buffer)[0]
  const object = (depth) =>
    Object.fromEntries(some(6, () => [below(2) ? `k${below(9)}` : text().toWellFormed(), value(depth + 1)]))
  function value(depth) {
    const makers = [
      text,
      text,
      float,
      () => pick(NUMBERS),
      () => pick([true, false, null, undefined]),
      () => below(5000),
    ]
    if (depth < 4)
      makers.push(
        () => object(depth),
        () => some(5, () => value(depth + 1)),
      )
    // These send the whole event down the slow path.
    return below(60)
      ? pick(makers)()
      : pick([new Date(below(1e12)), () => {}, Symbol('s'), { toJSON: (key) => key }, Object('boxed')])
  }
  return () => object(0)
}

for (const seed of [1, 2, 3]) {
  test(`a line holds what JSON.stringify gives, for 2,000 payloads of seed ${seed}`, async (t) => {
    const { observer, log } = observe(t, { capture: 'full' })
    const payloads = Array.from({ length: 2000 }, generator(seed))
    for (const data of payloads) observer.record('Ripley', 's', { type: 'custom', data })
    await observer.close()

    const lines = fs.readFileSync(log, 'utf8').split('\n')
    const custom = lines.filter((line) => line.includes('"type":"custom"'))
    const written = custom.map((line) => line.slice(line.indexOf('"data":') + 7, -1))
    const wellFormed = (_key, value) => (typeof value === 'string' ? value.toWellFormed() : value)
    payloads.forEach((data, index) => assert.equal(written[index], JSON.stringify(data, wellFormed)))
  })
}
