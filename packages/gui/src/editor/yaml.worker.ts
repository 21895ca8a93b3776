// Vite bundles a worker from a package only through a file of our own.
import 'monaco-yaml/yaml.worker.js';
