'use strict'

// The C files of this folder stand between a child process and the system, to stall its disk or hold its clocks.

const { execFileSync } = require('node:child_process')
const path = require('node:path')
const { scratch } = require('./observer.js')

const needsPreload = { skip: process.platform !== 'linux' && 'LD_PRELOAD needs Linux' }
const libraries = new Map()

/** The variables under which a process loads `NAME.c`, which is compiled at its first use. */
function preloading(name) {
  if (!libraries.has(name)) {
    const library = path.join(scratch(), `${name}.so`)
    execFileSync('cc', ['-shared', '-fPIC', '-o', library, path.join(__dirname, `${name}.c`), '-ldl'])
    libraries.set(name, library)
  }
  return { LD_PRELOAD: libraries.get(name) }
}

module.exports = { needsPreload, preloading }
