'use strict'

// The whole summary of a large log, against three sums by the usual tools.

const fs = require('node:fs')
const { isInstalled, peakMegabytes, summarizeByCommand, timed, writeLog } = require('../support/commands.js')
const { inScratch, inTurns, mapValues, printTable, printVerdict } = require('../support/turns.js')

const JQ = `reduce (inputs | select(.type == "assistant.usage") | .data) as $call
  ([0, 0, 0]; [.[0] + 1, .[1] + $call.inputTokens, .[2] + $call.outputTokens]) | @csv`

/** Naming the columns spares DuckDB its guess at the schema. @param {string} log */
function sql(log) {
  return `SELECT count(*), sum(data.inputTokens), sum(data.outputTokens)
    FROM read_ndjson('${log}', columns = {type: 'VARCHAR', data: 'STRUCT(inputTokens BIGINT, outputTokens BIGINT)'})
    WHERE type = 'assistant.usage'`
}

/** @param {string} dir */
async function compareIn(dir) {
  const log = await writeLog(dir, 500)
  const { apiCalls, inputTokens, outputTokens } = summarizeByCommand(log).totals
  /** @type {Record<string, { target: number, command: string, args: string[] }>} */
  const others = {
    readline: {
      target: 10,
      command: process.execPath,
      args: [require.resolve('../contenders/readline.js'), log],
    },
  }
  if (isInstalled('duckdb', 'pip install duckdb-cli')) {
    others.DuckDB = { target: 1, command: 'duckdb', args: ['-csv', '-noheader', '-c', sql(log)] }
  }
  if (isInstalled('jq', 'apt install jq')) others.jq = { target: 15, command: 'jq', args: ['-nr', JQ, log] }

  const figures = await inTurns(5, {
    ours: () => ({ seconds: summarizeByCommand(log).seconds, megabytes: peakMegabytes(log) }),
    ...mapValues(others, ({ command, args }, name) => () => {
      const { seconds, stdout } = timed(command, args)
      if (stdout.trim() !== [apiCalls, inputTokens, outputTokens].join(','))
        throw new Error(`${name} gave ${stdout}`)
      return { seconds }
    }),
  })
  const size = Math.round(fs.statSync(log).size / 1e6)
  printTable(`A ${size} MB log in the page cache, as whole commands that agree on the sums`, figures, {
    seconds: 'seconds',
    megabytes: 'peak memory, MB',
  })
  for (const [name, { target }] of Object.entries(others)) {
    printVerdict(`faster than ${name}`, figures[name].seconds.median / figures.ours.seconds.median, 'x', {
      atLeast: target,
    })
  }
  printVerdict('memory', figures.ours.megabytes.median, ' MB', { atMost: 100 })
}

module.exports = { compare: () => inScratch(compareIn) }
