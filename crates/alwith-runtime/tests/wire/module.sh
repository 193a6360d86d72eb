#!/bin/sh
eval "$SCRIPT"
