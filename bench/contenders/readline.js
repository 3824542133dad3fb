'use strict'

// Sums a log's calls and tokens with Node's readline.

const fs = require('node:fs')
const readline = require('node:readline')

const sums = [0, 0, 0]
readline
  .createInterface({ input: fs.createReadStream(process.argv[2]), crlfDelay: Infinity })
  .on('line', (line) => {
    const { type, data } = JSON.parse(line)
    if (type !== 'assistant.usage') return
    sums[0]++
    sums[1] += data.inputTokens
    sums[2] += data.outputTokens
  })
  .on('close', () => console.log(sums.join(',')))
