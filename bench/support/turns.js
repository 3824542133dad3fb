'use strict'

// Runs contenders in turns, so that whatever else the machine does falls on all alike, and prints the figures.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')

/** @typedef {Record<string, number>} Result */
/** @typedef {{ median: number, least: number, greatest: number }} Figure */

/**
 * @template T
 * @param {(dir: string) => T | Promise<T>} use
 */
async function inScratch(use) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-bench-'))
  try {
    return await use(dir)
  } finally {
    fs.rmSync(dir, { recursive: true, force: true })
  }
}

/**
 * Runs a case's file on one job, in a new process and a new folder.
 * @param {string} file @param {object} job @param {string[]} [nodeOptions]
 * @returns {Promise<Result>}
 */
function inChild(file, job, nodeOptions = []) {
  return inScratch((dir) => {
    const args = [...nodeOptions, file, JSON.stringify({ dir, ...job })]
    const child = spawnSync(process.execPath, args, { encoding: 'utf8' })
    if (child.status === 0) return JSON.parse(child.stdout)
    const isOutOfMemory =
      /out of memory|Invalid string length|"size" is out of range/i.test(child.stderr) ||
      child.signal === 'SIGKILL'
    throw new Error(isOutOfMemory ? 'out of memory' : `${JSON.stringify(job)} failed:\n${child.stderr}`)
  })
}

/**
 * @param {number} rounds
 * @param {Record<string, () => Promise<Result> | Result>} contenders
 * @returns {Promise<Record<string, Record<string, Figure>>>} by contender, then by measure
 */
async function inTurns(rounds, contenders) {
  /** @type {Record<string, Result[]>} */
  const results = {}
  for (let round = 0; round < rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) (results[name] ??= []).push(await run())
  }
  return mapValues(results, (runs) => mapValues(runs[0], (_, key) => figure(runs.map((run) => run[key]))))
}

/**
 * @template From, To
 * @param {Record<string, From>} object @param {(value: From, key: string) => To} change
 * @returns {Record<string, To>}
 */
function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]))
}

/** @param {number[]} values @returns {Figure} */
function figure(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return { median: sorted[sorted.length >> 1], least: sorted[0], greatest: sorted[sorted.length - 1] }
}

/** @param {number} value */
function rounded(value) {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 })
}

/**
 * @param {string} title
 * @param {Record<string, Record<string, Figure>>} figures
 * @param {Record<string, string>} headings by measure
 */
function printTable(title, figures, headings) {
  /** @param {Figure | undefined} shown */
  const cell = (shown) => {
    if (!shown) return ''
    const spread =
      shown.least === shown.greatest ? '' : ` (${rounded(shown.least)}–${rounded(shown.greatest)})`
    return rounded(shown.median) + spread
  }
  const body = Object.entries(figures).map(([name, row]) => [
    name,
    ...Object.keys(headings).map((key) => cell(row[key])),
  ])
  const rows = [['', ...Object.values(headings)], ...body]
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)))
  console.log(`\n${title}`)
  for (const row of rows)
    console.log(
      `  ${row
        .map((text, column) => text.padEnd(widths[column]))
        .join('   ')
        .trimEnd()}`,
    )
}

/**
 * @param {string} what @param {number} value @param {string} unit
 * @param {{ atMost: number } | { atLeast: number }} [target]
 */
function printVerdict(what, value, unit, target) {
  let verdict = ''
  if (target) {
    const [bound, limit, isMet] =
      'atMost' in target
        ? ['at most', target.atMost, value <= target.atMost]
        : ['at least', target.atLeast, value >= target.atLeast]
    verdict = ` (target: ${bound} ${limit}${unit}; ${isMet ? 'met' : 'MISSED'})`
  }
  console.log(`  → ${what}: ${rounded(value)}${unit}${verdict}`)
}

module.exports = { inChild, inScratch, inTurns, mapValues, printTable, printVerdict }
