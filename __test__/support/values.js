'use strict'

// Small helpers for the lists and text that tests compare.

/** One field of each item. */
const pluck = (items, field) => items.map((item) => item[field])

/** The sum of what `pick` gives of each item. */
const total = (items, pick) => items.reduce((sum, item) => sum + pick(item), 0)

async function collect(iterable) {
  const all = []
  for await (const item of iterable) all.push(item)
  return all
}

/** The value on each line of `text`. A last line that is still being written is left out. */
function jsonLines(text) {
  const lines = text.split('\n').slice(0, -1)
  return lines.map((line) => JSON.parse(line))
}

/** What `assert.rejects` should expect for options whose first one is bad. */
const typeErrorNaming = (options) => ({ name: 'TypeError', message: new RegExp(Object.keys(options)[0]) })

module.exports = { collect, jsonLines, pluck, total, typeErrorNaming }
