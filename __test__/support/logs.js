'use strict'

// Small logs, written by hand or by an observer.

const fs = require('node:fs')
const path = require('node:path')
const { observe, scratch, usage } = require('./observer.js')

const DAY_MS = 86_400_000
const START = Date.UTC(2026, 0, 5, 12)

/** One line for each `[type, data, fields]`, a second apart. */
function linesOf(events) {
  return events.map(([type, data = {}, fields = {}], index) =>
    JSON.stringify({
      ts: START + index * 1000,
      agent: 'Ripley',
      session: 's1',
      type,
      id: `e${index}`,
      ...fields,
      data,
    }),
  )
}

/** A file with this content, or with the `linesOf` these events. */
function logFile(content, file = path.join(scratch(), 'sample.jsonl')) {
  fs.writeFileSync(file, Array.isArray(content) ? `${linesOf(content).join('\n')}\n` : content)
  return file
}

/** A batch of one call that an observer has closed. */
async function finishedBatch(t, options) {
  const batch = observe(t, { retention: false, ...options })
  batch.observer.record('Ripley', 's1', usage())
  return { ...batch, summary: await batch.observer.close() }
}

/** A batch as a killed process leaves it: without its last record and its summary. */
async function crashedBatch(t, options) {
  const batch = await finishedBatch(t, options)
  fs.writeFileSync(batch.log, fs.readFileSync(batch.log, 'utf8').replace(/.*"observe\.end".*\n/, ''))
  fs.rmSync(batch.summary.summaryPath)
  return batch
}

/** Makes a file look last modified that many days ago. */
function age(file, days) {
  const then = new Date(Date.now() - days * DAY_MS)
  fs.utimesSync(file, then, then)
}

/** Gives a file its content in one step, so that no reader sees a part of it. */
function replaceFile(file, content) {
  fs.writeFileSync(`${file}.new`, content)
  fs.renameSync(`${file}.new`, file)
}

/** The sorted names in a log folder, but for the `.gitignore` that each one has. */
function filesIn(dir) {
  const names = fs.readdirSync(dir).toSorted()
  return names.filter((name) => name !== '.gitignore')
}

module.exports = { DAY_MS, age, crashedBatch, filesIn, finishedBatch, linesOf, logFile, replaceFile }
