import { defineConfig } from "vitest/config"

export default defineConfig({
  // Real agents are heavy, so the files take turns.
  test: { fileParallelism: false, testTimeout: 180_000, hookTimeout: 180_000 },
})
