#!/bin/sh
# Stands in for Microsoft's lib.exe where nothing is linked: it leaves an empty file.
for argument; do
    case $argument in -out:*) : >"${argument#-out:}" ;; esac
done
