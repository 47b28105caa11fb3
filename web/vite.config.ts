import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const node = process.env.HOLDFAST_URL ?? "http://127.0.0.1:7470";

export default defineConfig({
  plugins: [react()],
  resolve: { alias: { "~": fileURLToPath(new URL("src", import.meta.url)) } },
  css: { modules: { generateScopedName: "[name]_[local]" } },
  server: { proxy: { "/graphql": node, "/auth": node } },
  // dist is committed, so no name carries a hash, and libraries stay out of the file that changes most.
  build: {
    // The oldest browsers with CSS light-dark(), on which the theme rests.
    target: ["chrome123", "firefox120", "safari17.5"],
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      output: {
        entryFileNames: "assets/console.js",
        chunkFileNames: "assets/[name].js",
        assetFileNames: "assets/[name][extname]",
        codeSplitting: {
          groups: [
            { name: "codemirror", test: /node_modules\/(@codemirror|@lezer|@marijn|crelt|style-mod|w3c-keyname)/ },
            { name: "yaml", test: /node_modules\/yaml\// },
            { name: "vendor", test: /node_modules/ },
          ],
        },
      },
    },
  },
});
