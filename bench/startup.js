'use strict'

// What the package costs a process that starts: `require` plus `createObserver`, each time in a new process.
// Exits with 1 if the median misses the target.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { platformName } = require('../lib/native.js')

const RUNS = 31
const TARGET_MS = 25

const root = path.join(__dirname, '..')

/** Prints Node's own start, the `require` and the `createObserver`, in ms. */
const PROGRAM = `
  const started = performance.now()
  const { createObserver } = require(${JSON.stringify(root)})
  const required = performance.now()
  const observer = createObserver({ enabled: true, strict: true })
  const created = performance.now()
  observer.close().then(() => console.log(JSON.stringify([started, required - started, created - required])))
`

/** @returns {number[][]} */
function measure() {
  const project = fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-'))
  try {
    fs.writeFileSync(path.join(project, 'start.js'), PROGRAM)
    return Array.from({ length: RUNS }, () =>
      JSON.parse(execFileSync(process.execPath, ['start.js'], { cwd: project, encoding: 'utf8' })),
    )
  } finally {
    fs.rmSync(project, { recursive: true, force: true })
  }
}

/** Prints a row, and returns its median. @param {string} label @param {number[]} times */
function report(label, times) {
  const sorted = times.toSorted((a, b) => a - b)
  const [fastest, median, slowest] = [0, RUNS >> 1, RUNS - 1].map((index) => sorted[index].toFixed(1))
  console.log(`${label.padEnd(18)}${median.padStart(6)} ms  (${fastest} to ${slowest})`)
  return sorted[RUNS >> 1]
}

const runs = measure()
const { size } = fs.statSync(path.join(root, `squad-observe.${platformName()}.node`))
console.log(`Node ${process.version}, ${platformName()}, a binary of ${(size / 1e6).toFixed(1)} MB`)
console.log(`Medians of ${RUNS} processes\n`)
const [node] = ["Node's own start", 'require', 'createObserver'].map((label, column) =>
  report(
    label,
    runs.map((run) => run[column]),
  ),
)
const both = report(
  'both',
  runs.map(([, required, created]) => required + created),
)
console.log(`\nThat is ${(both / node).toFixed(2)} of Node's own start. The target is under ${TARGET_MS} ms.`)
if (both >= TARGET_MS) process.exitCode = 1
