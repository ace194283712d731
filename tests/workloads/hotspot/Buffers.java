package com.example;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** For each line of its input, keeps 64 direct buffers of 1 MiB in leak and prints "done". */
public class Buffers {
    static final List<ByteBuffer> kept = new ArrayList<>();

    static void leak() {
        kept.add(ByteBuffer.allocateDirect(1 << 20));
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            for (int i = 0; i < 64; i++) {
                leak();
            }
            System.out.println("done");
        }
    }
}
