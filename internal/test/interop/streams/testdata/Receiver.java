import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.File;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;

/** A syslog receiver on Netty and the JDK's TLS 1.3. Arguments: port, certificate, key, output. */
public class Receiver {
    public static void main(String[] args) throws Exception {
        SslContext tls = SslContextBuilder.forServer(new File(args[1]), new File(args[2]))
            .sslProvider(SslProvider.JDK).protocols("TLSv1.3").build();
        PrintStream output = new PrintStream(args[3], StandardCharsets.UTF_8);
        new ServerBootstrap().group(new NioEventLoopGroup(1)).channel(NioServerSocketChannel.class)
            .childHandler(new ChannelInitializer<SocketChannel>() {
                @Override
                protected void initChannel(SocketChannel channel) {
                    channel.pipeline().addLast(tls.newHandler(channel.alloc()), new Frames(output));
                }
            }).bind("127.0.0.1", Integer.parseInt(args[0])).sync().channel().closeFuture().sync();
    }

    /** Writes each counted frame as a line: its time in milliseconds, and its message. */
    static class Frames extends ByteToMessageDecoder {
        private final PrintStream output;

        Frames(PrintStream output) {
            this.output = output;
        }

        @Override
        protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
            int digits = in.bytesBefore((byte) ' ');
            if (digits < 0) {
                return;
            }
            int length = Integer.parseInt(in.toString(in.readerIndex(), digits, StandardCharsets.US_ASCII));
            if (in.readableBytes() > digits + length) {
                String[] fields = in.skipBytes(digits + 1).readSlice(length).toString(StandardCharsets.UTF_8).split(" ", 8);
                output.println(Instant.parse(fields[1]).toEpochMilli() + " " + fields[7]);
                output.flush();
            }
        }
    }
}
